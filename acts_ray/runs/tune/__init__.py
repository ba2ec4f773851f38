"""`acts tune`: runs a job in a fixed order, drops what cannot win, and stops at a certified policy."""

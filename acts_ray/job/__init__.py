"""From a job file to a checked plan, and from a plan to units of work."""

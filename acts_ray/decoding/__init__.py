"""The trace tree: every method of one prompt and seed reads the same decoded tokens."""

"""Traces that were recorded earlier: read from files, and replayed through the same methods as live ones."""

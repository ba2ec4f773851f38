"""Samples reduced to instances, once, for all tables."""

"""Replicas and their scheduling: the only code that imports Ray."""

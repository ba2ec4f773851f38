"""Errors, hashing, settings, progress and users' code: what every other package uses."""

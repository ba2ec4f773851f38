"""The error and the wording that every other package uses."""

"""Runs a job's head studies: their conditions, the work sent to replicas, and the `heads/` table."""

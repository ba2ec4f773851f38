"""Applies one policy to a user's own prompts, in this process: no Ray, no task and no run folder."""

"""PhasePilot's experiments on attention heads: their plan, their stage and their replicas' work."""

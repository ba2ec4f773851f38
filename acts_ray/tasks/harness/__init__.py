"""The generative tasks of lm-evaluation-harness, which that library words, filters and scores."""

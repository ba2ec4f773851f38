"""Records, patches and ablates attention heads in transformers' own models. It knows tokens, not jobs."""

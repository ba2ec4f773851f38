"""Public benchmarks: where each is kept, and how its rows become instances."""

"""Summaries, comparisons and frontiers, as Polars frames."""

"""Accuracy against the number of demonstrations."""

from acts_analysis.curves.choice import choose_demos

__all__ = ["choose_demos"]

"""Frames of samples with known verdicts."""

import numpy as np
import polars as pl


def cell(correct, label="a", **columns):
    """One cell, from an array of instances, or of instances × seeds, or of instances × orderings × seeds."""
    correct = np.array(correct, dtype=bool)
    correct = correct.reshape(len(correct), correct.shape[1] if correct.ndim == 3 else 1, -1)
    instance, ordering, seed = np.indices(correct.shape).reshape(3, -1)
    keys = {"task": "t", "label": label, "instance_id": instance, "ordering": ordering, "seed": seed}
    return pl.DataFrame(keys | {"correct": correct.ravel()} | columns)


def stack(*cells):
    return pl.concat(cells, how="diagonal_relaxed")


def first(right, n):
    """Verdicts of which the first `right` of n are right."""
    return np.arange(n) < right

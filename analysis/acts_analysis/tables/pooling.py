"""Several pairs of cells as one pair, by averaging each instance over them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from acts_analysis.results.frames import CHARGED, Results
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import Clusters
from acts_analysis.tables.comparisons import paired_cells, shared_instances, shared_means


class Sides(NamedTuple):
    ours: Floats
    theirs: Floats
    clusters: Clusters | None


def pooled_sides(
    results: Results, pairs: pl.DataFrame, groups: Iterable[Sequence[int]], column: str, *, worst: bool = False
) -> list[Sides]:
    """For each group of rows of `pairs`, all of one task: both sides' means on the instances where both have one.

    Long samples crash most. So a failed one is taken to cost at least what the baseline spent on its instance, or
    with `worst`, the most that either spent on any.
    """
    cells, others = paired_cells(results, pairs)
    instances, means = shared_instances(results, cells, others), shared_means(results, cells, others, column)
    if column in CHARGED and cells["failed"].sum():
        for row, (failed, _) in enumerate(shared_means(results, cells, others, "failed")):
            ours, theirs = means[row]
            least = np.nanmax([ours, theirs], initial=0) if worst else theirs
            means[row] = np.maximum(ours, ours + failed * (least - ours)), theirs
    found = []
    for rows in groups:
        both = np.hstack([means[row] for row in rows])
        known = ~np.isnan(both).any(axis=0)
        numbers, index = np.unique(np.concatenate([instances[row] for row in rows])[known], return_inverse=True)
        ours, theirs = (np.bincount(index, side[known]) / np.bincount(index) for side in both)
        found.append(Sides(ours=ours, theirs=theirs, clusters=results.clusters_of(numbers)))
    return found

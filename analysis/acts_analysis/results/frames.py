"""Samples reduced to the few small frames that every table reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.io.locations import Location
from acts_analysis.io.manifest import Manifest
from acts_analysis.results.filters import check_filter
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import Clusters, clustered
from acts_analysis.support.arguments import one_of

COSTS = ["tokens", "tokens_with_prompt", "calls", "steps", "latency", "price"]
CHARGED = [*COSTS, "thinking"]  # kept for each instance, with a charge for each failed sample

Cost = Annotated[str, one_of(COSTS)]


@dataclass(frozen=True)
class Source:
    path: Location | None  # none for a frame
    manifest: Manifest | None  # none for a file
    files: Sequence[Location]  # the parts that a run had when it was read; it may still be growing
    rows: int
    other_splits: int  # rows whose split is not `test`


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Made by `read_results`. Any table takes it in place of a frame of samples, and is then much quicker.

    `value` is what is compared throughout: `score` for a win rate, and `correct` for any other metric. A failed
    sample has the value 0. A cell's `samples` are those that were graded, and its `n` instances have one of those or a
    failed one. An instance's `failed` is a share of its samples, and its `cluster` is the number of its cluster's first
    instance.
    """

    cells: pl.DataFrame  # one row for each test model, task, label and demo count, in that order
    dev_cells: pl.DataFrame
    unlabelled_cells: pl.DataFrame  # the test cells of tasks with no gold answers, which have costs and no values
    items: pl.DataFrame  # one row for each task and instance; `instance` is the row's number, and `cluster` is as below
    instances: pl.DataFrame  # means for each cell and instance; a cell's `n` rows begin at its `start`
    prompts: pl.DataFrame  # for each cell, instance, draw and ordering, where a cell has several seeds
    replicates: pl.DataFrame  # for each cell, draw, ordering and seed
    answers: pl.DataFrame  # for each sample of an unlabelled cell, a number for its answer, or null for none
    judged: pl.DataFrame  # the test samples of win-rate cells
    sources: tuple[Source, ...]
    kept: dict[Any, Any] = field(default_factory=dict, init=False)  # work that tables share; a copy starts with none

    def __repr__(self) -> str:
        return f"Results({len(self.cells):,} cells, {self.cells['samples'].sum():,} samples)"

    @property
    def all_cells(self) -> pl.DataFrame:
        """The test cells, with gold answers and without."""
        return pl.concat([self.cells, self.unlabelled_cells])

    @property
    def dev(self) -> "Results":
        """The same for the development split."""
        return replace(self, cells=self.dev_cells)

    def where(self, *conditions: pl.Expr, **equal: object) -> "Results":
        """Only the cells that pass, with the arguments of a Polars filter."""
        splits = self.cells, self.dev_cells, self.unlabelled_cells
        check_filter(pl.concat(splits, how="diagonal_relaxed"), conditions, equal)
        kept, dev, unlabelled = (cells.filter(*conditions, **equal) for cells in splits)
        return replace(self, cells=kept, dev_cells=dev, unlabelled_cells=unlabelled)

    def means(self, cells: pl.DataFrame, column: str = "value") -> list[Floats]:
        """For each of these rows of `cells`, the means of the instances that have that column."""
        return [means[~np.isnan(means)] for means in self._slices(cells, column)]

    def clusters(self, cells: pl.DataFrame, column: str = "value") -> list[Clusters | None]:
        """The clusters of the instances that `means` gives."""
        return [self.clusters_of(numbers[~np.isnan(means)]) for numbers, means in self.keyed(cells, column)]

    def clusters_of(self, numbers: NDArray[np.uint32]) -> Clusters | None:
        """The clusters of the instances with these numbers."""
        return clustered(self.items["cluster"].to_numpy()[numbers])

    def numbers(self, cells: pl.DataFrame, common: bool = True) -> NDArray[np.uint32]:
        """The instances that all of these cells have, or else any of them: the rows of their `matrix` of values."""
        counts = np.bincount(np.concatenate([np.empty(0, np.uint32), *(own for own, _ in self.keyed(cells))]))
        return np.flatnonzero(counts == len(cells) if common else counts).astype(np.uint32)

    def keyed(self, cells: pl.DataFrame, column: str = "value") -> list[tuple[NDArray[np.uint32], Floats]]:
        """For each cell, its instances' numbers in ascending order, and their means, with NaN for none."""
        numbers = self.instances["instance"]
        own = [numbers.slice(start, n).to_numpy() for start, n in cells.select("start", "n").rows()]
        return list(zip(own, self._slices(cells, column), strict=True))

    def matrix(self, cells: pl.DataFrame, column: str = "value", common: bool = True) -> Floats:
        """Instances × cells, for cells of one task: the instances that all have, or else that any has, with NaN."""
        keyed = self.keyed(cells, column)
        if not keyed:
            return np.empty((0, 0))
        numbers = keyed[0][0]
        if all(np.array_equal(own, numbers) for own, _ in keyed):
            matrix = np.stack([means for _, means in keyed]).T
        else:
            numbers = self.numbers(cells, common=False)
            matrix = np.full((len(keyed), len(numbers)), np.nan).T
            for index, (own, means) in enumerate(keyed):
                matrix[np.searchsorted(numbers, own), index] = means
        return matrix[~np.isnan(matrix).any(axis=1)] if common else matrix

    def _slices(self, cells: pl.DataFrame, column: str) -> list[Floats]:
        means = self.instances[column]
        places = cells.select("start", "n").rows()
        return [means.slice(start, n).to_numpy().astype(np.float64, copy=False) for start, n in places]

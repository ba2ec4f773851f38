"""Samples reduced to the few small frames that every table reads."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.intervals import Floats
from acts_analysis.locations import Location
from acts_analysis.manifest import Manifest

COSTS = ["tokens", "tokens_with_prompt", "calls", "steps", "latency"]


@dataclass(frozen=True)
class Source:
    path: Location | None  # none for a frame
    manifest: Manifest | None  # none for a file
    rows: int
    other_splits: int  # rows whose split is not `test`


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Made by `read_results`. Any table takes it in place of a frame of samples, and is then much quicker.

    `value` is what is compared throughout: `score` for a win rate, and `correct` for any other metric.
    """

    cells: pl.DataFrame  # one row for each test model, task, label and demo count, in that order
    dev_cells: pl.DataFrame
    items: pl.DataFrame  # one row for each task and instance; `instance` is the row's number
    instances: pl.DataFrame  # means for each cell and instance; a cell's `n` rows begin at its `start`
    prompts: pl.DataFrame  # for each cell, instance, draw and ordering, where a cell has several seeds
    replicates: pl.DataFrame  # for each cell, draw, ordering and seed
    judged: pl.DataFrame  # the test samples of win-rate cells
    sources: tuple[Source, ...]

    def __repr__(self) -> str:
        return f"Results({len(self.cells):,} cells, {self.cells['samples'].sum():,} samples)"

    @property
    def dev(self) -> "Results":
        """The same for the development split."""
        return replace(self, cells=self.dev_cells)

    def where(self, *conditions: pl.Expr, **equal: object) -> "Results":
        """Only the cells that pass, with the arguments of a Polars filter."""
        kept, dev = (cells.filter(*conditions, **equal) for cells in (self.cells, self.dev_cells))
        return replace(self, cells=kept, dev_cells=dev)

    def means(self, cells: pl.DataFrame, column: str = "value") -> list[Floats]:
        """For each of these rows of `cells`, the means of the instances that have that column."""
        return [means[~np.isnan(means)] for means in self._slices(cells, column)]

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
            numbers = np.flatnonzero(np.bincount(np.concatenate([own for own, _ in keyed]))).astype(np.uint32)
            matrix = np.full((len(keyed), len(numbers)), np.nan).T
            for index, (own, means) in enumerate(keyed):
                matrix[np.searchsorted(numbers, own), index] = means
        return matrix[~np.isnan(matrix).any(axis=1)] if common else matrix

    def _slices(self, cells: pl.DataFrame, column: str) -> list[Floats]:
        means = self.instances[column]
        places = cells.select("start", "n").rows()
        return [means.slice(start, n).to_numpy().astype(np.float64, copy=False) for start, n in places]


Samples = pl.DataFrame | Results


def as_results(samples: Samples) -> Results:
    from acts_analysis.reading import read_inputs  # which imports this module

    return samples if isinstance(samples, Results) else read_inputs([samples])

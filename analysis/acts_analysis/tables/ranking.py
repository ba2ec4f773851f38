"""The cells that can be ranked, on the instances that all of them have, and what keeps a ranking from being final."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from acts_analysis.results.frames import COSTS, Results
from acts_analysis.support.labels import counted

# A cell with less than this share of the fullest one's instances is not ranked, since it would leave the rest too few.
MIN_SHARE = 0.9

_LACKS = {
    "missing": ("sample", "not run yet"),
    "ungraded": ("sample", "with no verdict"),
    "unranked": ("configuration", "too incomplete to rank"),
    "unshared": ("instance", "that only some configurations have"),
    "uneven": ("configuration", "with fewer samples of some instances than of others"),
}


@dataclass(frozen=True)
class Ranking:
    """The contest among the cells of one model and task."""

    results: Results  # of the ranked cells on their shared instances; it has no cells if there are none
    unranked: int  # cells that have results
    unshared: int  # instances that only some ranked cells have
    lacks: list[str]  # what is unknown and could change the order, in words


def rankings(results: Results) -> Iterator[tuple[pl.DataFrame, Ranking]]:
    """All the cells of each model and task, and their ranking."""
    sizes = results.prompts.group_by("cell", "instance").agg(pl.sum("seeds"))
    uneven = sizes.group_by("cell").agg(differ=pl.min("seeds") < pl.max("seeds")).filter("differ")["cell"]
    for cells in results.cells.partition_by("model", "task"):
        yield cells, _ranking(results, cells, uneven)


def _ranking(results: Results, cells: pl.DataFrame, uneven: pl.Series) -> Ranking:
    n = pl.col("n")
    enough = (pl.col("samples").sum() > 0) & (n > 0) & (n >= MIN_SHARE * n.max())
    ranked = cells.filter(enough)
    shared = results.numbers(ranked)
    unshared = len(results.numbers(ranked, common=False)) - len(shared)
    # A run's manifest counts what it lacks. In a file, a sample that crashed may just have no row.
    unplanned = pl.col("planned").is_null()
    counts = cells.select(
        pl.col("missing", "ungraded").sum(),
        # One whose prompts do not fit is no candidate, however long the run goes on.
        unranked=(~enough & (pl.col("skipped") == 0)).sum(),
        unshared=unshared,
        uneven=(unplanned & (pl.col("ungraded") == 0) & pl.col("cell").is_in(uneven.implode())).sum(),
    ).row(0, named=True)
    lacks = [f"{counted(counts[key], noun)} {what}" for key, (noun, what) in _LACKS.items() if counts[key]]
    kept = _restricted(results, ranked, pl.Series(shared)) if unshared else replace(results, cells=ranked)
    return Ranking(kept, unranked=len(cells.filter(n > 0)) - len(ranked), unshared=unshared, lacks=lacks)


def _restricted(results: Results, cells: pl.DataFrame, numbers: pl.Series) -> Results:
    """These cells, with their means taken over these instances alone."""
    instances = pl.concat(results.instances.slice(start, n) for start, n in cells.select("start", "n").rows())
    instances = instances.filter(pl.col("instance").is_in(numbers.implode()))
    means = instances.group_by("cell").agg(pl.col("value", *COSTS).cast(pl.Float64).sort().mean())
    cells = cells.drop("value", *COSTS).join(means, on="cell", maintain_order="left")
    places = {"n": np.full(len(cells), len(numbers)), "start": np.arange(len(cells)) * len(numbers)}
    return replace(results, cells=cells.with_columns(**places), instances=instances)

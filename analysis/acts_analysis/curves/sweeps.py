"""Gathers the cells of each model, task and label into a curve, and resamples it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from acts_analysis.curves import fits, shape, verdict
from acts_analysis.curves.signals import CURVE
from acts_analysis.intervals import Floats, check_resampling, resampled_means
from acts_analysis.results import Results

KEY = dict.fromkeys(CURVE, pl.String)
NO_DEMOS = "no demonstrations"


@dataclass(frozen=True, eq=False)
class Sweep:
    """The points of one curve that count toward N_c."""

    key: tuple[str, ...]
    cells: pl.DataFrame
    left_out: list[int]  # counts of 1 or more that do not
    instances: bytes  # two sweeps with the same instances have the same resamples
    curve: Floats
    resampled: Floats | None  # resamples × points; none with too few instances

    @cached_property
    def demos(self) -> list[int]:
        return self.cells["demos"].to_list()

    @cached_property
    def x(self) -> Floats:
        return np.log(self.demos)

    @cached_property
    def no_peak(self) -> str | None:
        return shape.why_no_peak(self.x, self.curve)

    @cached_property
    def measures(self) -> verdict.Measures:
        return verdict.measure(self.x, self.curve, self.resampled, min(self.cells["n"]))

    @cached_property
    def sigmoid(self) -> fits.Sigmoid | None:
        return fits.sigmoid(self.x, self.curve, self.resampled)


# A report asks for the same sweeps in many tables.
_made: WeakKeyDictionary[Results, dict[tuple[int, int], list[Sweep]]] = WeakKeyDictionary()


def swept_cells(results: Results) -> pl.DataFrame:
    """The cells of labels that have several demonstration counts, with why each is `left_out` of N_c, if it is."""
    n = pl.col("n")
    # Only a manifest counts skipped prompts. In a bare frame they show as absent instances.
    may_skip = pl.col("planned").is_null() & pl.col("prompt_params").str.contains(r'"overflow":\s*"skip"')
    fault = (
        pl.when(pl.col("demos") == 0)
        .then(pl.lit(NO_DEMOS))
        .when((pl.col("skipped") > 0) | (may_skip & (n < n.max().over(CURVE))))
        .then(pl.lit("prompts were skipped"))
        .when(pl.col("dropped_demos") > 0)
        .then(pl.lit("demonstrations were dropped"))
        .when(pl.col("samples") == 0)
        .then(pl.lit("no results"))
    )
    sparse = 2 * n < n.filter(pl.col("left_out").is_null()).max().over(CURVE)
    return (
        results.cells.filter(pl.len().over(CURVE) > 1)
        .with_columns(left_out=fault)
        .with_columns(pl.col("left_out").fill_null(pl.when(sparse).then(pl.lit("under half of the instances"))))
    )


def sweeps(results: Results, resamples: int, seed: int) -> list[Sweep]:
    check_resampling(resamples, seed)
    made = _made.setdefault(results, {})
    if (resamples, seed) not in made:
        made[resamples, seed] = _gather(results, resamples, seed)
    return made[resamples, seed]


def paired(results: Results, one: Sweep, other: Sweep, resamples: int, seed: int) -> tuple[Floats, Floats] | None:
    """The two curves in the same resamples of the task's instances."""
    if one.resampled is None or other.resampled is None:
        return None
    if one.instances == other.instances:
        return one.resampled, other.resampled
    (both,) = _resample([results.matrix(pl.concat([one.cells, other.cells]), common=False)], resamples, seed)
    return both[:, : len(one.demos)], both[:, len(one.demos) :]


def _gather(results: Results, resamples: int, seed: int) -> list[Sweep]:
    cells = swept_cells(results).select(*CURVE, "demos", "start", "n", "value", "left_out")
    groups = cells.partition_by(CURVE, as_dict=True)
    usable = {key: group.filter(group["left_out"].is_null()) for key, group in groups.items()}
    enough = {key: own for key, own in usable.items() if len(own) > 1 and (own["n"] >= verdict.MIN_INSTANCES).all()}
    # Each count keeps its own instances, so that a curve passes through the accuracies of the summary.
    matrices = [results.matrix(own, common=False) for own in enough.values()]
    resampled = dict(zip(enough, _resample(matrices, resamples, seed), strict=True))
    return [
        Sweep(
            key,
            own,
            left_out=[demos for demos, why in groups[key].select("demos", "left_out").rows() if why and demos],
            instances=_instances(results, own) if key in enough else b"",
            curve=own["value"].to_numpy(),
            resampled=resampled.get(key),
        )
        for key, own in usable.items()
    ]


def _instances(results: Results, cells: pl.DataFrame) -> bytes:
    numbers = np.concatenate([own for own, _ in results.keyed(cells)])
    return np.flatnonzero(np.bincount(numbers)).tobytes()


def _resample(matrices: Sequence[Floats], resamples: int, seed: int) -> list[Floats]:
    """One product for all matrices of a height."""
    by_height = defaultdict(list)
    for index, matrix in enumerate(matrices):
        by_height[len(matrix)].append(index)
    found: dict[int, Floats] = {}
    for indices in by_height.values():
        joined = np.hstack([matrices[index] for index in indices])
        draws = resampled_means(joined, resamples, seed)
        if (absent := np.isnan(draws)).any():  # a resample drew none of a count's instances
            draws = np.where(absent, np.nanmean(joined, axis=0), draws)
        ends = np.cumsum([matrices[index].shape[1] for index in indices])
        found |= dict(zip(indices, np.split(draws, ends[:-1], axis=1), strict=True))
    return [found[index] for index in range(len(matrices))]

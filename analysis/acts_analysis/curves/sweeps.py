"""Gathers the cells of each model, task and label into a curve, and resamples it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.curves import fits, shape, verdict
from acts_analysis.curves.estimate import Ends, Estimate, point_noise
from acts_analysis.curves.signals import CURVE, Key
from acts_analysis.results.frames import Results
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import Clusters
from acts_analysis.stats.intervals import resampled_means, units

KEY = dict.fromkeys(CURVE, pl.String)
NO_DEMOS = "no demonstrations"


@dataclass(frozen=True, eq=False, kw_only=True)
class Sweep:
    """The points of one curve that count toward N_c."""

    key: Key
    cells: pl.DataFrame
    left_out: list[int]  # counts of 1 or more that do not
    instances: NDArray[np.uint32]  # two sweeps with the same instances have the same resamples
    independent: float  # the fewest instances at any count, or clusters where there are any
    curve: Floats
    noise: Floats  # the variance of each point
    seed: int
    resampled: Floats | None = None  # resamples × points; none with too few instances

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
    def estimate(self) -> Estimate:
        return Estimate(x=self.x, curve=self.curve, noise=self.noise)

    @property
    def n_c(self) -> float | None:
        return None if self.no_peak else self.estimate.n_c

    @cached_property
    def ends(self) -> Ends:
        if self.resampled is None:
            return Ends()
        return self.estimate.interval(self.estimate.draws(self.resampled, self.seed))

    @cached_property
    def measures(self) -> verdict.Measures:
        return verdict.measure(self.estimate, self.resampled, self.independent)

    @cached_property
    def sigmoid(self) -> fits.Sigmoid | None:
        return fits.sigmoid(self.x, self.curve, self.resampled)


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
    key = ("sweeps", resamples, seed)
    if key not in results.kept:  # a report asks for the same sweeps in many tables
        results.kept[key] = _gather(results, resamples, seed)
    return results.kept[key]


def paired(results: Results, one: Sweep, other: Sweep, resamples: int, seed: int) -> tuple[Floats, Floats] | None:
    """The two curves in the same resamples of the task's instances."""
    if one.resampled is None or other.resampled is None:
        return None
    if np.array_equal(one.instances, other.instances):
        return one.resampled, other.resampled
    (both,) = _resample(results, [pl.concat([one.cells, other.cells])], resamples, seed)
    return both[:, : len(one.demos)], both[:, len(one.demos) :]


def _gather(results: Results, resamples: int, seed: int) -> list[Sweep]:
    cells = swept_cells(results).select(*CURVE, "demos", "start", "n", "value", "left_out")
    found = [_sweep(results, group, seed) for group in cells.partition_by(CURVE)]
    enough = [sweep for sweep in found if len(sweep.demos) > 1 and sweep.independent >= verdict.MIN_INSTANCES]
    resampled = dict(zip(enough, _resample(results, [sweep.cells for sweep in enough], resamples, seed), strict=True))
    return [replace(sweep, resampled=resampled.get(sweep)) for sweep in found]


def _sweep(results: Results, group: pl.DataFrame, seed: int) -> Sweep:
    own = group.filter(group["left_out"].is_null())
    points = list(zip(results.means(own), results.clusters(own), strict=True))
    return Sweep(
        key=Key(**group.select(CURVE).row(0, named=True)),
        cells=own,
        left_out=[demos for demos, why in group.select("demos", "left_out").rows() if why and demos],
        instances=results.numbers(own, common=False),
        independent=min((units(len(means), clusters) for means, clusters in points), default=0),
        curve=own["value"].to_numpy(),
        noise=np.array([_noise(means, clusters) for means, clusters in points]),
        seed=seed,
    )


def _noise(means: Floats, clusters: Clusters | None) -> float:
    squares = np.square(means - means.mean() if clusters is None else clusters.residuals(means)).sum()
    n = units(len(means), clusters)
    return float(point_noise(squares * n / len(means) ** 2, n))


def _resample(results: Results, curves: Sequence[pl.DataFrame], resamples: int, seed: int) -> list[Floats]:
    """The resamples of each curve's cells, with one product for all curves whose instances are drawn alike."""
    # Each count keeps its own instances, so that a curve passes through the accuracies of the summary.
    matrices = [results.matrix(cells, common=False) for cells in curves]
    clusterings = [results.clusters_of(results.numbers(cells, common=False)) for cells in curves]
    alike = defaultdict(list)
    for index, clusters in enumerate(clusterings):
        alike[len(matrices[index]) if clusters is None else clusters.index.tobytes()].append(index)
    found: dict[int, Floats] = {}
    for indices in alike.values():
        joined = np.hstack([matrices[index] for index in indices])
        draws = resampled_means(joined, resamples, seed, clusterings[indices[0]])
        if (absent := np.isnan(draws)).any():  # a resample drew none of a count's instances
            draws = np.where(absent, np.nanmean(joined, axis=0), draws)
        ends = np.cumsum([matrices[index].shape[1] for index in indices])
        found |= dict(zip(indices, np.split(draws, ends[:-1], axis=1), strict=True))
    return [found[index] for index in range(len(curves))]

"""What changed between two runs, in each configuration and over each model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtr

from acts_analysis.decide.counterparts import NEW, OLD, NothingPairs, find_counterparts
from acts_analysis.decide.grading_rules import check_graded_alike
from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Given, read_inputs
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import clustered, or_alone
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.stats.sign_flip import ALPHA, holm
from acts_analysis.support.argument_types import Column, Interval, Loss, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.comparisons import VERDICT, compare_cells, is_no_worse, shared_instances, shared_means
from acts_analysis.tables.differences import paired_differences

# Only drops fail a gate. The two-sided tests of the configurations find a false one about 2.5% of the time, and with
# this factor on their p-values the pooled tests add 1.25%.
_POOLED_FACTOR = 2

_TOKENS = dict.fromkeys(["tokens", "baseline_tokens", "token_change", "p_tokens"], pl.Float64)


@dataclass(frozen=True, kw_only=True)
class Changes:
    comparisons: pl.DataFrame  # each new cell against the old one, corrected over all rows
    pooled: pl.DataFrame  # the same over all of a model's comparisons, for each model that has several
    unpaired: pl.DataFrame  # run, the cell, reason
    old_models: list[str]  # those that have no counterpart
    new_models: list[str]
    paired_share: float  # of the old run's instances, counted once in each cell
    notes: list[str]

    @property
    def rows(self) -> pl.DataFrame:
        """All tests. The pooled ones come first, and have no task and no label."""
        return pl.concat([self.pooled, self.comparisons], how="diagonal_relaxed")

    @property
    def by_model(self) -> pl.DataFrame:
        """For each model, its pooled test or its only one."""
        return self.rows.unique("model", keep="first", maintain_order=True)

    @property
    def drops(self) -> pl.DataFrame:
        """The tests in which the new run is significantly worse."""
        return self.rows.filter(verdict="worse")


class _Shared(NamedTuple):
    """Both runs' means on the instances that they share."""

    clusters: NDArray[np.uint32]
    value: Floats
    baseline_value: Floats
    tokens: Floats
    baseline_tokens: Floats


@checked
def compare_runs(
    old: Given,
    new: Given,
    *,
    margin: Loss = MARGIN,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
    cluster: Column | None = None,
) -> Changes:
    """Paired tests between the same cells of two run folders, files or frames of samples."""
    results = read_inputs([old, new], cluster)
    return find_changes(results, margin=margin, resamples=resamples, seed=seed, interval=interval)


def find_changes(
    results: Results,
    *,
    old_runs: int = 1,
    margin: float = MARGIN,
    resamples: int = 1000,
    seed: int = 0,
    interval: str = "percentile",
) -> Changes:
    """The same for results whose two sources are the runs. The tests against all `old_runs` share one level."""
    for source, side in ((OLD, "old"), (NEW, "new")):
        if not results.cells.filter(source)["samples"].sum():
            raise NothingPairs(f"the {side} run has no test sample with a verdict, so there is nothing to compare")
    found = find_counterparts(results.cells)
    check_graded_alike(results.sources)
    cells = found.pairs.select("cell", baseline_cell="cell_old")
    tests = compare_cells(results, cells, margin, resamples=resamples, seed=seed, interval=interval, family=())
    if not tests["n"].sum():
        raise NothingPairs(f"the two runs have nothing to pair: {tests['reason'][0]}; do ids and questions match?")

    pairs = found.pairs.join(tests.filter(pl.col("n") > 0), on=CELL, how="semi", maintain_order="left")
    new_cells, old_cells = (pairs.select(f"start{end}", f"n{end}", f"metric{end}") for end in ("", "_old"))
    old_cells.columns = new_cells.columns
    shared = _shared(results, new_cells, old_cells)
    details = pairs.select(*CELL, baseline_model="model_old", n_old=_usable(results, old_cells), n_new="n")
    details = details.with_columns(*_token_changes(shared), _least_p(shared))
    table = _corrected(tests.join(details, on=CELL, maintain_order="left"), old_runs)
    pooled = _pooled(details, shared, margin=margin, resamples=resamples, seed=seed, interval=interval)
    empty = tests.filter(n=0).select(pl.lit("both").alias("run"), *CELL, "reason")
    return Changes(
        comparisons=table,
        pooled=_corrected(pooled, _POOLED_FACTOR * old_runs),
        unpaired=pl.concat([found.alone, empty]).sort(*CELL, "run"),
        old_models=found.old_models,
        new_models=found.new_models,
        paired_share=int(table["n"].sum()) / int(_usable(results, results.cells.filter(OLD)).sum()),
        notes=[*found.notes, *_notes(results, table)],
    )


def _usable(results: Results, old_cells: pl.DataFrame) -> pl.Series:
    """For each old cell, the number of instances that can pair: those with no failed sample."""
    return pl.Series([int((failed == 0).sum()) for failed in results.means(old_cells, "failed")], dtype=pl.Int64)


def _shared(results: Results, new_cells: pl.DataFrame, old_cells: pl.DataFrame) -> list[_Shared]:
    clusters = results.items["cluster"].to_numpy()
    return [
        _Shared(clusters[instances], value, baseline_value, tokens, baseline_tokens)
        for instances, (value, baseline_value), (tokens, baseline_tokens) in zip(
            shared_instances(results, new_cells, old_cells),
            shared_means(results, new_cells, old_cells),
            shared_means(results, new_cells, old_cells, "tokens"),
            strict=True,
        )
    ]


def _pooled(
    details: pl.DataFrame, shared: Sequence[_Shared], *, margin: float, resamples: int, seed: int, interval: str
) -> pl.DataFrame:
    """Tests each model's mean change over all its pairs. An instance's pairs are one cluster, as they share a trace."""
    by_model = details.with_row_index().group_by("model", "baseline_model", maintain_order=True)
    models = by_model.agg("index", configurations=pl.len()).filter(pl.col("configurations") > 1)
    pools = [
        _Shared(*map(np.concatenate, zip(*(shared[row] for row in rows), strict=True))) for rows in models["index"]
    ]
    differences = [pool.value - pool.baseline_value for pool in pools]
    tests = paired_differences(differences, resamples, seed, interval, clusters=[clustered(p.clusters) for p in pools])
    return (
        models.drop("index")
        .with_columns(
            *tests,
            *_token_changes(pools),
            _least_p(pools),
            p_holm=pl.Series(holm(tests["p"].to_numpy())),
            value=pl.Series([pool.value.mean() for pool in pools], dtype=pl.Float64),
            baseline_value=pl.Series([pool.baseline_value.mean() for pool in pools], dtype=pl.Float64),
        )
        .with_columns(no_worse=is_no_worse(margin))
    )


def _least_p(shared: Sequence[_Shared]) -> pl.Series:
    """For each of a family's tests, the corrected p that a drop in every instance would give."""
    least = [len(shared) * 2.0 ** (1 - len(np.unique(each.clusters))) for each in shared]
    return pl.Series("least_p", least, pl.Float64)


def _corrected(table: pl.DataFrame, factor: int) -> pl.DataFrame:
    """Judge these tests again, at a level that is `factor` times smaller."""
    table = table.with_columns((pl.col("p_holm", "p_tokens", "least_p") * factor).clip(upper_bound=1))
    return table.with_columns(verdict=VERDICT, testable=pl.col("least_p") <= ALPHA).drop("least_p")


def _token_changes(shared: Sequence[_Shared]) -> pl.DataFrame:
    """Mean tokens on both sides, the relative change, and the corrected p of a paired t-test of it."""
    table = pl.DataFrame([_token_change(each) for each in shared], _TOKENS, orient="row")
    corrected = pl.Series(holm(table["p_tokens"].fill_null(1).to_numpy()))
    return table.with_columns(p_tokens=pl.when(pl.col("p_tokens").is_not_null()).then(corrected))


def _token_change(shared: _Shared) -> tuple[float | None, ...]:
    known = ~np.isnan(shared.tokens + shared.baseline_tokens)
    new, old = shared.tokens[known], shared.baseline_tokens[known]
    if not old.sum():
        return None, None, None, None
    totals = or_alone(clustered(shared.clusters[known]), len(new)).totals(new - old)
    if len(totals) < 2 or not totals.any():
        p = 1.0
    else:
        with np.errstate(divide="ignore"):  # the same change in every instance leaves no doubt
            p = 2 * stdtr(len(totals) - 1, -abs(totals.mean()) / totals.std(ddof=1) * len(totals) ** 0.5)
    return new.mean(), old.mean(), new.sum() / old.sum() - 1, p


def _notes(results: Results, table: pl.DataFrame) -> Iterator[str]:
    yield from _revisions(results, table)
    for source, side in ((OLD, "old"), (NEW, "new")):
        cells = results.cells.filter(source)
        if cells["simulated"].any():
            yield f"The {side} run has simulated results."
        if lacking := without_verdict(cells):
            yield f"Some of the {side} run's samples have no verdict: {describe_counts(lacking)}."
    if partial := len(table.filter(pl.col("n") < pl.max_horizontal("n_old", "n_new"))):
        yield f"In {partial:,} of {len(table):,} comparisons the runs' instances differ; only shared ones count."
    if weak := len(table.filter(~pl.col("testable"))):
        yield f"{weak:,} of {len(table):,} comparisons have too few instances for any drop to be significant."


def without_verdict(cells: pl.DataFrame) -> dict[str, int]:
    """How many of these cells' samples have no verdict, by cause. It is empty if all have one."""
    return {cause: count for cause in ("failed", "missing", "ungraded") if (count := int(cells[cause].sum()))}


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.items())


def _revisions(results: Results, table: pl.DataFrame) -> Iterator[str]:
    old, new = (
        {model.get("name"): model for model in source.manifest.raw.get("models", [])} if source.manifest else {}
        for source in results.sources
    )
    for before, after in table.select("baseline_model", "model").unique(maintain_order=True).rows():
        if before in old and after in new:
            for key in ("id", "revision", "engine", "dtype"):
                if old[before].get(key) != new[after].get(key):
                    yield f"The {key} of {after} changed from {old[before].get(key)} to {new[after].get(key)}."

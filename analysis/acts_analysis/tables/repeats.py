"""What repeating a sample shows: pass@k, majority@k, and how much variation comes from seeds and prompts."""

from collections.abc import Callable
from functools import cache
from math import inf
from typing import Any

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL, REPEATS
from acts_analysis.results.exact_sums import exact_mean
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import TIE, Floats
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.stats.majority import majority_chances
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.estimates import estimate_columns

_LARGEST_VOTE = 128


@checked
def pass_at_k(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """The chance that at least one of k seeds of a prompt is right, for k = 1, 2, 4, … and the number of seeds.

    It is the unbiased estimate, over the instances that have k seeds. On a pool, only seeds that share no trace count.
    """
    return _at_k(as_results(samples), "pass_at_k", "right", _passes, (resamples, seed, interval))


@checked
def majority_at_k(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """The chance that a vote among k seeds of a prompt is right, for the same k up to 128.

    It is the unbiased estimate: the mean over all sets of k seeds, with ties broken at random. It needs the column
    `answer_group`, which a run's samples have.
    """
    results = as_results(samples)
    answered = results.prompts.drop_nulls("tally")["cell"].unique()

    @cache
    def chances(n: int, tally: str | None) -> Floats:
        answers = [(int(count), int(right)) for count, right in (each.split(":") for each in (tally or "").split())]
        return majority_chances(answers, n, min(n, _LARGEST_VOTE))

    results = results.where(pl.col("cell").is_in(answered.implode()))
    how = resamples, seed, interval
    return _at_k(results, "majority_at_k", "tally", lambda n, tally, k: chances(n, tally)[k], how, _LARGEST_VOTE)


def _at_k(
    results: Results,
    name: str,
    outcome: str,
    chance: Callable[[int, Any, int], float],
    resampling: tuple[int, int, str],
    limit: float = inf,
) -> pl.DataFrame:
    """`chance` takes a prompt's independent seeds, its value in the column `outcome` of `results.prompts`, and k."""
    cells = results.cells.filter(pl.col("metric").ne_missing("win_rate")).select("cell", *CELL)
    most = results.prompts.group_by("cell").agg(most=pl.col("draws").max()).filter(pl.col("most") > 1)
    cells = cells.join(most, on="cell")
    largest, own = cells["most"].unique().to_list(), results.prompts.join(cells, on="cell", how="semi")
    outcomes, tables = own.select("draws", outcome).unique(), []
    ks = {*largest, *(2**power for power in range(max(largest, default=1).bit_length()))}
    for k in sorted(k for k in ks if k <= limit):
        chosen = cells if k.bit_count() == 1 else cells.filter(most=k)
        chances = pl.Series([chance(n, each, k) if n >= k else None for n, each in outcomes.rows()], dtype=pl.Float64)
        prompts = own.join(outcomes.with_columns(chance=chances), on=["draws", outcome], nulls_equal=True)
        means = prompts.group_by("cell", "instance").agg(exact_mean(pl.col("chance"))).sort("cell", "instance")
        means = means.drop_nulls().group_by("cell").agg("instance", "chance").join(chosen, on="cell", how="semi")
        clusters = [results.clusters_of(each.to_numpy()) for each in means["instance"]]
        estimates = estimate_means([each.to_numpy() for each in means["chance"]], *resampling, clusters)
        table = means.select("cell", k=pl.lit(k, pl.Int64), n=pl.col("chance").list.len().cast(pl.Int64))
        tables.append(table.with_columns(estimate_columns(estimates, name, "ci_low", "ci_high", "interval")))
    return cells.join(pl.concat(tables), on="cell").drop("cell", "most").sort(*CELL, "k")


@checked
def spread(samples: Samples) -> pl.DataFrame:
    """How a cell's accuracy varies from one seed, ordering or draw of demonstrations to another."""
    results = as_results(samples)
    replicates = results.replicates.join(results.cells.select("cell"), on="cell", how="semi")
    tables = []
    for axis in REPEATS:
        # The orderings of two draws permute different demonstrations, so their numbers have nothing in common.
        level = ["demo_seed", axis] if axis == "ordering" else [axis]
        mean = exact_mean(pl.col("value") * pl.col("n") / pl.col("n").sum()) * pl.len()
        levels = replicates.group_by("cell", *level).agg(value=mean)
        value = pl.col("value").round(9).sort()
        table = levels.group_by("cell").agg(
            over=pl.lit(axis),
            levels=pl.len().cast(pl.Int64),
            mean=value.mean(),
            sd=value.std(),
            min=value.min(),
            max=value.max(),
            varied=pl.col(axis).n_unique() > 1,
        )
        tables.append(table.filter("varied").drop("varied"))
    return results.cells.select("cell", *CELL).join(pl.concat(tables), on="cell").drop("cell").sort(*CELL, "over")


@checked
def variance_split(samples: Samples) -> pl.DataFrame:
    """The variance of one sample's verdict, and the shares of it that lie among instances, orderings and seeds.

    These are the moment estimates for seeds within prompts within instances. `orderings` includes the draws.
    """
    sums = _sums_of_squares(as_results(samples))
    n, instances, prompts = (pl.col(name).cast(pl.Float64) for name in ("size", "n", "prompts"))
    within, pairs, sizes = pl.col("within_sizes"), pl.col("prompt_sizes") / n, pl.col("instance_sizes") / n
    among_seeds = pl.when(n > prompts).then((n * pl.col("mean_square") - pl.col("by_prompt")) / (n - prompts))
    seeds = among_seeds.fill_null(0)
    by_prompt = pl.col("by_prompt") - pl.col("by_instance") - (prompts - instances) * seeds
    among_prompts = pl.when(prompts > instances).then(by_prompt / (n - within))
    by_instance = pl.col("by_instance") - pl.col("total") ** 2 / n - (instances - 1) * seeds
    among_instances = (by_instance - (within - pairs) * among_prompts.fill_null(0)) / (n - sizes)
    parts = {"instances": among_instances, "orderings": among_prompts, "seeds": among_seeds}
    return (
        sums.filter(instances > 1)
        .select(*CELL, **{name: part.clip(0).round(9) + 0.0 for name, part in parts.items()})
        .with_columns(variance=pl.sum_horizontal(*parts))
        .select(*CELL, "variance", pl.when(pl.col("variance") > TIE).then(pl.col(*parts) / pl.col("variance")))
        .sort(CELL)
    )


def _sums_of_squares(results: Results) -> pl.DataFrame:
    def total(values: pl.Expr) -> pl.Expr:
        return (values * 2**30).round().cast(pl.Int64).sum() / 2**30  # the same in any order

    seeds, value = pl.col("seeds").cast(pl.Float64), pl.col("value")
    instances = results.prompts.group_by("cell", "instance").agg(
        prompts=pl.len().cast(pl.Int64),
        size=seeds.sum(),
        sizes=(seeds * seeds).sum(),
        total=total(seeds * value),
        by_prompt=total(seeds * value * value),
    )
    cells = instances.group_by("cell").agg(
        pl.col("prompts", "size").sum(),
        total(pl.col("total", "by_prompt")),
        by_instance=total(pl.col("total") ** 2 / pl.col("size")),
        within_sizes=total(pl.col("sizes") / pl.col("size")),
        prompt_sizes=pl.col("sizes").sum(),
        instance_sizes=(pl.col("size") ** 2).sum(),
    )
    return results.cells.select("cell", *CELL, "n", "mean_square").join(cells, on="cell")


def _passes(n: int, right: int, k: int) -> float:
    """1 - C(n - right, k) / C(n, k)."""
    return 1.0 if n - right < k else float(1 - np.prod(1 - k / np.arange(n - right + 1, n + 1)))

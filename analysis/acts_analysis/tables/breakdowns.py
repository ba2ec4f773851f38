"""A cell's accuracy and cost taken apart: by format, by stratum, by kind of token and by kind of error."""

import json
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.io.columns import CELL
from acts_analysis.results.instance_numbers import meta_fields
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.results.reduction import ERROR_CLASSES, STEP_ERRORS
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.differences import difference_intervals
from acts_analysis.tables.estimates import estimate_columns

MAX_STRATA = 20  # a key of `meta` with more values is an id or a measurement

_STRATUM = pl.Schema({"cell": pl.UInt32, "key": pl.String, "stratum": pl.String})


@checked
def strictness(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Accuracy when any stated answer counts, and when only the format asked for does. `gap` is their difference."""
    results = as_results(samples)
    cells = results.cells.filter(pl.col("metric").ne_missing("win_rate"))
    both = [results.keyed(cells, column) for column in ("correct", "strict")]
    pairs = [(a[~np.isnan(a + b)], b[~np.isnan(a + b)]) for (_, a), (_, b) in zip(*both, strict=True)]
    clusters = [results.clusters_of(numbers[~np.isnan(a + b)]) for (numbers, a), (_, b) in zip(*both, strict=True)]
    strict = estimate_means([b for _, b in pairs], resamples, seed, interval, clusters)
    gaps = difference_intervals([a - b for a, b in pairs], resamples, seed, interval, clusters)
    table = cells.select(CELL).with_columns(
        gaps["n"],
        pl.Series("lenient", [np.sort(a).mean() if len(a) else None for a, _ in pairs], pl.Float64),
        *estimate_columns(strict, "strict", "strict_low", "strict_high", "interval")[:3],
        *gaps.select(gap="delta", gap_low="ci_low", gap_high="ci_high"),
    )
    return table.filter(pl.col("n") > 0)


@checked
def strata(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Each cell's accuracy on the instances that share a value of `meta`, such as a level or a subject."""
    results = as_results(samples)
    names, estimates, sizes = [], [], []
    for (task,), cells in results.cells.group_by("task", maintain_order=True):
        items = results.items.filter(task=task)
        keyed, first = results.keyed(cells), items["instance"][0] if len(items) else 0
        for key, values, codes in stratifications(items["meta"]):
            parts, clusters = [], []
            for cell, (numbers, means) in zip(cells["cell"], keyed, strict=True):
                own = codes[numbers - first]
                for code, value in enumerate(values):
                    if len(part := means[own == code]):
                        names.append((cell, key, value))
                        parts.append(part)
                        clusters.append(results.clusters_of(numbers[own == code]))
            estimates += estimate_means(parts, resamples, seed, interval, clusters)
            sizes += [len(part) for part in parts]
    table = pl.DataFrame(names, _STRATUM, orient="row").with_columns(
        pl.Series("n", sizes, pl.Int64), *estimate_columns(estimates, "accuracy", "ci_low", "ci_high", "interval")
    )
    return results.cells.select("cell", *CELL).join(table, on="cell", maintain_order="left_right").drop("cell")


@checked
def token_use(samples: Samples) -> pl.DataFrame:
    """What each cell spent on a sample, as opposed to what its budgets allowed."""
    cells = as_results(samples).cells.filter(pl.col("tokens").is_not_null())
    return cells.select(
        *CELL,
        pl.col("tokens").alias("mean_tokens"),
        *["p95_tokens", "prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens"],
        *["calls", "verifier_calls", "verifier_tokens", "truncated", "stopped_by_policy"],
    )


@checked
def error_classes(samples: Samples) -> pl.DataFrame:
    """Shares of each cell's samples: in each class, failed, with each first bad step, and with the right fields."""
    cells = as_results(samples).cells.filter(
        pl.any_horizontal(pl.col("class_correct", "schema_adherent").is_not_null())
    )
    # Only generated tasks have steps to check; elsewhere a 0 would claim that none was wrong.
    checked = pl.sum_horizontal(f"step_{name}" for name in STEP_ERRORS).sum().over("task") > 0
    counted = pl.col("samples") + pl.col("failed")
    return cells.select(
        *CELL,
        counted.alias("samples"),
        *(pl.col(f"class_{name}").alias(name) for name in ERROR_CLASSES),
        pl.col("failed") / counted,
        *(pl.when(checked).then(f"step_{name}").alias(name) for name in STEP_ERRORS),
        "schema_adherent",
    )


def stratifications(metas: pl.Series) -> Iterator[tuple[str, list[str], NDArray[np.int64]]]:
    """Each usable key, its values in order, and for each instance the index of its value, or -1."""
    members: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for meta, rows in metas.to_frame().with_row_index().drop_nulls().group_by("meta").agg("index").rows():
        for key, value in meta_fields(meta).items():
            if isinstance(value, str | int | float):
                members[key][value if isinstance(value, str) else json.dumps(value)] += rows
    for key, groups in sorted(members.items()):
        if 2 <= len(groups) <= MAX_STRATA and len(groups) < sum(map(len, groups.values())):
            values = pl.Series("value", list(groups)).to_frame()
            ordered = values.sort(pl.col("value").cast(pl.Float64, strict=False), "value", nulls_last=True)["value"]
            codes = np.full(len(metas), -1)
            for code, value in enumerate(ordered):
                codes[groups[value]] = code
            yield key, ordered.to_list(), codes

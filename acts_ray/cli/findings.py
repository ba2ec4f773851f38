"""A report's thresholds, head overlap and comparisons of models, for the terminal."""

from collections.abc import Callable
from typing import Any

import polars as pl

from acts_analysis import Report
from acts_analysis.curves.shape import MIN_POINTS
from acts_analysis.stats.sign_flip import ALPHA
from acts_analysis.support.labels import short_labels
from acts_ray.cli.output import print_table, say

Row = dict[str, Any]
Columns = dict[str, Callable[[Row], str]]  # each header, and what a row shows under it

_ROWS = 20  # of each table


def print_findings(report: Report) -> None:
    _print_thresholds(report.thresholds)
    if report.head_overlap is not None:
        _print_overlap(report.head_overlap)
    _print_models(report.models)
    _print_shifts(report.model_shifts)


def _print_thresholds(curves: pl.DataFrame) -> None:
    def n_c(row: Row) -> str:
        if row["beyond_grid"]:
            return f"{row['beyond_grid']} the grid"
        return _estimate(".1f", row["n_c"], row["n_c_low"], row["n_c_high"])

    def verdict(row: Row) -> str:
        text = "a threshold" if row["threshold_like"] else f"no threshold shown: {row['reason'].partition('; ')[0]}"
        return text + (f" (without N = {row['left_out']})" if row["left_out"] else "")

    swept = pl.concat_str("grid", "left_out", separator=" ", ignore_nulls=True).str.count_matches(r"\d+") >= MIN_POINTS
    _print("Thresholds in the number of demonstrations", curves.filter(swept), {"N_c [95%]": n_c, "verdict": verdict})


def _print_overlap(overlap: pl.DataFrame) -> None:
    if overlap.is_empty():
        say("\nHead overlap: there are no two selections of heads to compare.")
        return
    # A mean over the same pairs on both sides, so one with no value by chance is left out where others have one.
    keys = ["kind", "model", "task", "prompt"]
    tested = pl.col("chance").is_not_null()
    means = (
        overlap.filter(tested | ~tested.any().over(keys))
        .group_by(keys, maintain_order=True)
        .agg(pl.mean("jaccard", "chance"), pairs=pl.len(), above=(pl.col("p") <= ALPHA).sum())
        .with_columns(pl.col("model").fill_null("all models"), pl.col("task").fill_null("all tasks"), label="prompt")
    )
    columns: Columns = {
        "across": lambda row: f"{row['kind']}s",
        "Jaccard": lambda row: f"{row['jaccard']:.2f}",
        "by chance": lambda row: "-" if row["chance"] is None else f"{row['chance']:.2f}",
        "pairs with p ≤ 0.05": lambda row: f"{row['above']} of {row['pairs']}",
    }
    _print("Head overlap", means, columns)


def _print_models(pooled: pl.DataFrame) -> None:
    def difference(row: Row) -> str:
        points = (None if row[name] is None else 100 * row[name] for name in ("delta", "ci_low", "ci_high"))
        return f"{_estimate('+z.1f', *points)} {row['verdict']}"

    def length(name: str) -> Callable[[Row], str]:
        ends = [f"{name}_{end}" for end in ("change", "low", "high")]
        return lambda row: f"{_estimate('+z.1%', *(row[end] for end in ends))} {row[f'{name}_verdict'] or ''}"

    judged = (pooled["metric"] == "win_rate").any()
    columns: Columns = {f"accuracy{' or win rate' if judged else ''}, points": difference}
    columns |= {name: length(name) for name in ("tokens", "thinking") if pooled[name].count()}
    pooled = pooled.with_columns(lacking=pl.sum_horizontal("failed", "baseline_failed", "absent"))
    if pooled["lacking"].sum():
        columns["failed or absent"] = lambda row: f"{row['lacking']:,}"
    for (baseline,), rows in pooled.group_by("baseline_model", maintain_order=True):
        _print(f"Against {baseline}, over all shared configurations", rows, columns)


def _print_shifts(shifts: pl.DataFrame) -> None:
    columns: Columns = {
        "N_c": lambda row: f"{_estimate('.1f', row['baseline_n_c'])} → {_estimate('.1f', row['n_c'])}",
        "ratio [95%]": lambda row: _estimate(".2f", row["shift"], row["shift_low"], row["shift_high"]),
        "verdict": lambda row: ": ".join(filter(None, [row["verdict"], row["reason"]])),
    }
    known = shifts.filter(pl.coalesce("n_c", "baseline_n_c").is_not_null())
    for (baseline,), rows in known.group_by("baseline_model", maintain_order=True):
        _print(f"N_c against {baseline}", rows, columns)


def _print(title: str, rows: pl.DataFrame, columns: Columns) -> None:
    """Of too many rows, those of the latest models are shown."""
    if rows.is_empty():
        return
    latest = pl.col("index").min().over("model").rank("dense", descending=True)
    shown = rows.with_row_index().sort(latest, "index").head(_ROWS).sort("index")
    names = {name: shown[name].to_list() for name in ("model", "task", "label") if name in rows.columns}
    if rows["task"].n_unique() == 1:
        title += f", on {names.pop('task')[0]}"
    if "label" in names:
        names["label"], _ = short_labels(names["label"])
    values = names | {header: list(map(show, shown.to_dicts())) for header, show in columns.items()}
    say(f"\n{title}", "bold")
    print_table(list(values), zip(*values.values(), strict=True), text_columns=len(values))
    if len(rows) > len(shown):
        say(f"{len(rows) - len(shown):,} more rows are in the report.")


def _estimate(form: str, value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None:
        return "-"
    ends = ", ".join("open" if end is None else format(end, form) for end in (low, high))
    return format(value, form) + ("" if low is None and high is None else f" [{ends}]")

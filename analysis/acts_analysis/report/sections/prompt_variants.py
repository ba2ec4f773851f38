"""PhasePilot against chain of thought, and against itself with one part changed."""

from collections.abc import Iterator

import polars as pl

from acts_analysis import curves
from acts_analysis.report.blocks import Block, Column, Figure, Heading, Note, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.sections.curve_charts import MOST_ROWS, differences
from acts_analysis.report.sections.curve_tables import short_names, table

TITLE = "Structured prompts"

_STAR = " A star marks p ≤ 0.05 after Holm's correction within the task."
_MOST_COLUMNS = 12
_MENTIONS = [
    pl.col("prompt") == "phasepilot",
    pl.any_horizontal(pl.col("label", "prompt_params").str.contains("phasepilot|auto")),
]
_DIFFERENCE = [
    Column("accuracy", "accuracy, %", "points"),
    Column("baseline_accuracy", "against, %", "points"),
    Column("delta", "difference, points", "+points", low="ci_low", high="ci_high"),
    Column("p_holm", "p, Holm", "p"),
]


def blocks(data: Data) -> Iterator[Block]:
    if not any(data.results.cells.select(mentioned.any()).item() for mentioned in _MENTIONS):
        return
    how = data.options.resampling
    if len(gains := curves.phasepilot_gains(data.results, **how)):
        yield Heading("Gain over chain of thought")
        yield Text("The accuracy of phasepilot less that of cot, on the same instances and with the same settings.")
        yield from _gain_figures(gains)
        yield from _table(gains, "gains")
    if len(rows := curves.ablations(data.results, **how)):
        yield Heading("Ablations")
        yield Text(
            "Each part removed, less the whole prompt: below zero, the part helps. A fixed N is set against the N that "
            "was chosen on the development split."
        )
        yield from _variants(rows, "ablation", "ablations")
    if len(rows := curves.audits(data.results, **how)):
        yield Heading("Leakage audits")
        yield Text(
            "Each altered prompt less the unchanged one. A drop from new names or a new order of fields means that the "
            "model leans on the surface of the prompt."
        )
        yield from _variants(rows, "audit", "audits")
    if len(rows := curves.transfers(data.results, **how)):
        yield Heading("Scaffold transfer")
        yield Text("A task with another task's scaffold, less the same task with its own.")
        yield from _variants(rows, "scaffold", "transfers")


def _table(rows: pl.DataFrame, csv: str) -> Iterator[Block]:
    against = [Column("baseline", "against")]
    against += [Column("baseline_demos", "at N")] if (rows["demos"] != rows["baseline_demos"]).any() else []
    columns = [Column("demos", "N"), *against, *_DIFFERENCE]
    caption = "Each difference with its paired 95% interval. p is corrected within each model and task."
    yield from table(rows, columns, caption, csv=csv, folded=len(rows) > 20)
    if cut := rows["overflowed"].sum():
        yield Note(
            f"In {cut:,} of these {len(rows):,} pairs, the prompt budget skipped, dropped or shortened something."
        )


def _gain_figures(gains: pl.DataFrame) -> Iterator[Block]:
    gains = gains.drop_nulls("delta")
    graded = gains.drop_nulls(["depth", "rate"])
    by = ["model", "family", "label"]
    graded = graded.filter(pl.n_unique("rate").over(by) > 1)
    yield from panels(graded.with_columns(task="family"), _depth_by_rate, by=["model", "task", "label"])
    yield from panels(gains, _task_by_count, by=["model"])


def _depth_by_rate(rows: pl.DataFrame) -> Iterator[Block]:
    # The count that fills most of the map, and the larger of two. A chosen count differs from task to task.
    count = rows.group_by("baseline_demos").len().sort("len", "baseline_demos")["baseline_demos"][-1]
    whole = not rows.select("depth", "rate").is_duplicated().any()
    rows = (rows if whole else rows.filter(baseline_demos=count)).sort("depth", "rate")
    depth, rate = (pl.col(name).map_elements(lambda value: f"{value:g}", pl.String) for name in ("depth", "rate"))
    chart = differences(rows.with_columns(row=depth, column=rate, order="rate"), "depth", "distractor rate")
    at = f" with cot at N = {count}" if (rows["baseline_demos"] == count).all() else ""
    yield Figure("gain-depth-rate", chart, f"The gain in points{at}.{_STAR}")


def _task_by_count(rows: pl.DataFrame) -> Iterator[Block]:
    short, _ = short_names(rows["label"].to_list())
    row = pl.format("{} · {}", "task", pl.col("label").replace(short)) if len(short) > 1 else pl.col("task")
    rows = rows.with_columns(row=row, column=pl.col("baseline_demos").cast(pl.String), order="baseline_demos")
    if len(rows) > 1:
        yield from _map("gain", rows, None, "demonstrations of cot", "The gain in points.")


def _variants(rows: pl.DataFrame, switch: str, csv: str) -> Iterator[Block]:
    def draw(own: pl.DataFrame) -> Iterator[Block]:
        own = own.with_columns(row=switch, column="task", order=pl.col("task").rank("dense"))
        # Only as much is said of a row as tells it from the others.
        for part in (pl.format("N = {}", "demos"), pl.col("baseline"), pl.col("label"), pl.col("baseline_demos")):
            fuller = pl.when(pl.struct("row", "column").is_duplicated().any().over(switch))
            own = own.with_columns(row=fuller.then(pl.format("{} · {}", "row", part)).otherwise("row"))
        own = own.with_columns(pl.col("row").str.replace("fixed N · N", "fixed N", literal=True))
        if len(own) > 1:
            yield from _map(csv, own.sort(switch, "demos", "row"), switch, None, "The difference in points.")

    yield from panels(rows.drop_nulls("delta"), draw, by=["model"])
    yield from _table(rows, csv)


def _map(name: str, rows: pl.DataFrame, row_title: str | None, column_title: str | None, says: str) -> Iterator[Block]:
    first = rows["row"].unique(maintain_order=True).head(MOST_ROWS).to_list()
    shown = rows.filter(pl.col("row").is_in(first), pl.col("order").rank("dense") <= _MOST_COLUMNS)
    part = f" {len(shown):,} of {len(rows):,} are shown." if len(shown) < len(rows) else ""
    yield Figure(name, differences(shown, row_title, column_title), says + _STAR + part)

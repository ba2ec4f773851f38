"""What `demos: auto` chose, and how well the label-free proxies follow accuracy."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis import curves
from acts_analysis.curves.proxies import LABELS
from acts_analysis.curves.signals import CURVE, PROXIES
from acts_analysis.curves.sweeps import swept_cells
from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Text, panels
from acts_analysis.report.charts import PALETTE
from acts_analysis.report.data import Data
from acts_analysis.report.sections.curve_charts import Counts, legend, plot, rule, series
from acts_analysis.report.sections.curve_tables import table

TITLE = "Choosing N"

_MOST_TEST_ROWS = 500_000  # the proxies read every answer again
_READ = [*CELL, "split", "instance_id", "instance_hash", "demos_used", "overflow", "error", "correct"]
_CHOICES = [
    Column("demos", "chosen N"),
    Column("n_c", "N_c", ".1f"),
    Column("accuracy", "test accuracy, %", "points"),
    Column("reason", "why"),
]
_CHECKS = [
    Column("signal", "signal"),
    Column("demos", "chooses N"),
    Column("n_c", "N_c", ".1f"),
    Column("rank_correlation", "rank correlation with χ", "+.2f"),
    Column("log_error", "error in ln N_c", "+.2f"),
]


def blocks(data: Data) -> Iterator[Block]:
    results = data.results
    made = [source.manifest.choices for source in results.sources if source.manifest]
    if made and len(choices := pl.concat(made).sort(CURVE)):
        yield Text(
            "Each count was chosen on the development split: the smallest at or above N_c that reaches 80% of the "
            "range of accuracy, or of a proxy that needs no labels."
        )
        choices = choices.join(results.cells.select(*CELL, "value"), on=CELL, how="left", maintain_order="left")
        yield from table(choices.rename({"value": "accuracy"}), _CHOICES, csv="choices")
    if len(swept_cells(results.dev)):
        yield from _proxies(data, "dev", "These are from the development split.")
    elif len(swept_cells(results)) and sum(source.rows for source in results.sources) <= _MOST_TEST_ROWS:
        yield from _proxies(
            data, "test", "These are from the test split: they judge the proxies, and must not choose N."
        )


def _proxies(data: Data, split: str, origin: str) -> Iterator[Block]:
    rows = data.read([*_READ, *dict.fromkeys(PROXIES.values())], pl.col("split") == split)
    checks = curves.proxy_checks(rows).filter((pl.col("signal") != LABELS).any().over(CURVE) | (split == "dev"))
    if checks.is_empty():
        return
    points = curves.proxy_curves(rows).join(checks, on=CURVE, how="semi", maintain_order="left")
    yield Heading("Proxies that need no labels")
    yield Text(
        "Agreement is the share of an instance's samples that give its commonest answer, and the margin is that share "
        f"less the runner-up's. Format is the score of format and state consistency. {origin}"
    )
    caption = "Each proxy's χ and N_c against those of accuracy. A dash is a flat or short curve, or N_c off the grid."
    yield from table(checks.with_columns(split=pl.lit(split)), _CHECKS, caption, csv="proxies")
    if "agreement" not in checks["signal"]:
        yield Note("Agreement and the margin need several samples of each instance: add seeds or orderings.")
    yield from panels(points, _panel, by=CURVE)
    yield Csv("proxy_curves", points.with_columns(split=pl.lit(split)))


def _panel(points: pl.DataFrame) -> Iterator[Block]:
    colors = {name: color for name, color in zip([LABELS, *PROXIES], PALETTE, strict=False) if name in points["signal"]}
    counts, color = Counts(points["demos"].to_list()), legend(list(colors), colors=list(colors.values()))
    points = points.with_columns(name="signal", x=counts.place("demos"))
    plots = [
        plot(*series(points.select("name", "x", y="value"), counts.x(), charts.percent("mean"), color), height=190)
    ]
    if len(chi := points.drop_nulls("chi").select("name", "x", y="chi")):
        plots.append(plot(rule(), *series(chi, counts.x(), alt.Axis(title="χ", tickCount=5), color), height=190))
    yield Figure("proxies", alt.HConcatChart(hconcat=plots), "Accuracy and each proxy, and their slopes against ln N.")

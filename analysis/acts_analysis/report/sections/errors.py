"""How answers went wrong, and how much depends on their format."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import cell_panels
from acts_analysis.tables.breakdowns import error_classes, strictness

TITLE = "Errors and format"

_CLASSES = {
    "correct": "correct",
    "wrong": "wrong",
    "format": "format error",
    "truncated": "cut off",
    "failed": "failed",
}
_KINDS = dict(zip(_CLASSES, ["right", "wrong_answer", "wrong_format", "wrong_cut", "failed"], strict=True))
_STEPS = {"chain": "bad step: chain", "distractor": "bad step: distractor", "computation": "bad step: computation"}
_SHARES = _CLASSES | _STEPS | {"schema_adherent": "follows the schema"}
_STRICT = [
    Column("lenient", "lenient, %", "points"),
    Column("strict", "strict, %", "points", low="strict_low", high="strict_high"),
    Column("gap", "lost to format, points", "points", low="gap_low", high="gap_high", samples="lenient"),
]


def blocks(data: Data) -> Iterator[Block]:
    classes = error_classes(data.results)
    if len(classes):
        steps = " On generated tasks, the table also classes wrong traces by their first bad step."
        yield Text(
            "Each sample is correct, wrong, a format error, cut off or failed. It follows the schema if it has the "
            f"fields or the format that the prompt asked for.{steps if classes['chain'].count() else ''}"
        )
        columns = [Column(name, f"{title}, %", "points", samples=_KINDS.get(name)) for name, title in _SHARES.items()]
        yield from cell_panels(data, classes, _classes, columns)
        yield Csv("error_classes", classes)
    strict = strictness(data.results, **data.options.resampling)
    if strict.is_empty():
        return
    yield Csv("strictness", strict)
    if not strict["gap"].abs().sum():
        return
    yield Heading("Strict against lenient")
    yield Text(
        "Lenient grading, used everywhere else, takes the last stated answer. Strict grading needs the format that the "
        "prompt asked for. A gain that appears only under strict grading is a gain in formatting."
    )
    yield from cell_panels(data, strict, _strict, _STRICT)


def _classes(rows: pl.DataFrame) -> Iterator[Block]:
    if not rows["correct"].count():
        return
    colours = [charts.BLUE, "#cfd6dd", charts.ORANGE, charts.RED, charts.INK]
    chart: charts.Chart = charts.stacked(rows, _CLASSES, charts.percent("samples"), colours, end=1).properties(
        width=400
    )
    if rows["schema_adherent"].count():
        chart = alt.hconcat(chart, charts.beside(rows, "schema_adherent", "follows the schema"))
    yield Figure("error-classes", chart, "The share of samples in each class.")


def _strict(rows: pl.DataFrame) -> Iterator[Block]:
    chart = charts.dots(rows, {"lenient": "lenient", "strict": "strict"}, charts.percent("accuracy"))
    yield Figure("strictness", chart, "The line is what strict grading takes away.")

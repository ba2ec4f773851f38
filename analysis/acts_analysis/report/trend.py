"""The report on a folder of nights."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.decide.history import History
from acts_analysis.decide.history_notes import caveats, headlines
from acts_analysis.io.locations import Location
from acts_analysis.report import charts, trend_charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.report.catalog import Catalog, Choice
from acts_analysis.report.files import write_files
from acts_analysis.report.groups import GENERATED
from acts_analysis.report.page import Page
from acts_analysis.report.trend_tables import Tables, tabulate
from acts_analysis.support.labels import counted

_LINES = len(charts.PALETTE)
_CHOICES = {"line": "Model", "task": "Task"}
_MEAN = [
    Column("basis", "Basis"),
    Column("accuracy", "Accuracy, %", "points", low="ci_low", high="ci_high"),
    Column("tokens", "Generated tokens", ",.0f", meaning=GENERATED),
    Column("change", "Change, points", "+points", low="change_low", high="change_high"),
    Column("verdict", "Test"),
    Column("without_verdict", "No verdict"),
]


def write_trend(history: History, out: Location) -> None:
    """Write `index.html`, its tables and its figures into `out`."""
    tables = tabulate(history)
    names = tables.nights["night"]
    values = {key: tables.tasks[key].unique(maintain_order=True).to_list() for key in _CHOICES}
    page = Page(
        title=history.job or "Nights",
        subtitle=f"{counted(len(names), 'night')} · {names[0]} to {names[-1]}",
        choices=[Choice(key, title, values[key]) for key, title in _CHOICES.items() if len(values[key]) > 1],
        catalog=Catalog(),
        simulated={model["model"] for night in history.nights for model in night["models"] if model["simulated"]},
        notes=list(caveats(history)),
    )
    page.add("Trend", _trend(history, tables))
    page.add("Verdicts", _verdicts(tables.nights))
    page.add("Models", _models(tables.models))
    page.add("Tasks", _tasks(tables))
    page.add("Configurations", _configurations(tables))
    write_files(page.files(), out, [])


def _trend(history: History, tables: Tables) -> Iterator[Block]:
    yield from map(Text, headlines(history))
    if tables.models.is_empty():
        return
    models, notes = _latest(tables.models.with_columns(name="line"))
    yield Figure(
        "trend",
        trend_charts.overview(tables.nights, models),
        "Each model's mean over all its configurations, with 95% intervals. The change is that of the gate's paired "
        "test. A dotted line marks a change in what the mean is over. A hollow dot is a night that was not judged.",
    )
    yield from notes


def _verdicts(nights: pl.DataFrame) -> Iterator[Block]:
    headers = {"night": "Night", "state": "State", "standing": "Standing", "against": "Its reference"}
    columns = [Column(name, header) for name, header in headers.items()]
    columns += [Column("gpu_hours", "GPU hours", ",.2f"), Column("reasons", "Why")]
    yield Table(nights.reverse(), columns)
    yield Csv("nights", nights)


def _models(models: pl.DataFrame) -> Iterator[Block]:
    columns = [Column("night", "Night"), Column("state", "State"), Column("model", "Model"), Column("id", "Checkpoint")]
    yield Table(models.reverse(), columns + _needed(models))
    yield Csv("models", models)


def _tasks(tables: Tables) -> Iterator[Block]:
    def draw(rows: pl.DataFrame) -> Iterator[Block]:
        yield from _breakdown("tasks", tables.nights, rows.with_columns(name="task"))

    yield from panels(_by_recency(tables.tasks), draw, by=["line"])
    yield Csv("tasks", tables.tasks)


def _configurations(tables: Tables) -> Iterator[Block]:
    def draw(rows: pl.DataFrame) -> Iterator[Block]:
        series = rows["series"].unique(maintain_order=True).to_list()
        rows = rows.with_columns(name=pl.col("series").replace(series, charts.short_labels(series)[0]))
        yield from _breakdown("configurations", tables.nights, rows)
        last = rows.filter(night=rows["night"][-1])
        columns = [Column("series", "Configuration"), *_needed(last)]
        yield Table(last, columns, f"{last['night'][0]} ({last['state'][0]}), against its reference")

    yield from panels(_by_recency(tables.configurations), draw, by=["line", "task"])
    yield Csv("configurations", tables.configurations)


def _breakdown(name: str, nights: pl.DataFrame, rows: pl.DataFrame) -> Iterator[Block]:
    shown, notes = _latest(rows)
    yield Figure(name, trend_charts.breakdown(nights, shown))
    yield from notes


def _latest(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Block]]:
    """Keep the lines that were seen last, as many as there are colours."""
    names = rows["name"].reverse().unique(maintain_order=True)
    note = Note(f"The figure has the latest {_LINES} of {len(names):,} lines. The CSV file has them all.")
    return rows.filter(pl.col("name").is_in(names.head(_LINES).implode())), [note] if len(names) > _LINES else []


def _by_recency(rows: pl.DataFrame) -> pl.DataFrame:
    """Put the lines that still go on first, since only some get a panel."""
    place = pl.col("night").rle_id().max().over("line")
    return rows.sort(place, descending=True, maintain_order=True)


def _needed(rows: pl.DataFrame) -> list[Column]:
    idle = {"basis": rows["basis"].drop_nulls().n_unique() < 2, "without_verdict": not rows["without_verdict"].sum()}
    return [column for column in _MEAN if not idle.get(column.name)]

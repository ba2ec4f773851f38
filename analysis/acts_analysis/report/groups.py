"""The usual shape of a section: for each model and task, figures and the table behind them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from acts_analysis.report.blocks import Block, Column, Figure, Note, Panel, Table
from acts_analysis.report.data import Data

NAME = Column("name", "configuration")
ROWS = 60  # configurations in a figure
_FEW = 4  # so many models and tasks all get their figures


def cell_panels(
    data: Data,
    table: pl.DataFrame,
    draw: Callable[[pl.DataFrame], Iterable[Block]] | None,
    columns: Sequence[Column],
    drawn: int = 2,
    most: int = 12,
    rows: int = ROWS,
) -> Iterator[Block]:
    """Panels for the first `most` models and tasks of a table of cells, with figures in the first `drawn`."""
    groups = data.named(table).partition_by("model", "task")
    drawn = max(drawn, len(groups) if len(groups) <= _FEW else 0)
    for index, group in enumerate(groups[:most]):
        figures = list(_figures(group, draw, rows)) if draw and index < drawn else []
        folded = any(isinstance(block, Figure) for block in figures) and len(group) > 6
        shown = Table(group, [NAME, *columns], "The numbers" if folded else "", most=150, folded=folded)
        yield Panel({"model": group["model"][0], "task": group["task"][0]}, [*figures, shown], group["shared"][0] or "")
    limits = [f"figures for the first {drawn}"] if draw and len(groups) > drawn else []
    if len(groups) > most:
        limits.append(f"tables for the first {most}")
    if limits:
        yield Note(f"Of {len(groups):,} models and tasks, there are {' and '.join(limits)}. The CSV file has them all.")


def _figures(group: pl.DataFrame, draw: Callable[[pl.DataFrame], Iterable[Block]], rows: int) -> Iterator[Block]:
    total = group["place"].n_unique()
    for block in draw(group.filter(pl.col("rank").rank("dense") <= rows)):
        if isinstance(block, Figure) and total > rows:
            block = replace(block, caption=f"{block.caption} The {rows} most accurate of {total:,} configurations.")
        yield block


def quantity(data: Data, rows: pl.DataFrame) -> str:
    """What is compared in this model and task."""
    cells = data.with_suites.filter(model=rows["model"][0], task=rows["task"][0])
    return "win rate" if (cells["metric"] == "win_rate").any() else "accuracy"

"""The usual shape of a section: for each model and task, figures and the table behind them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import polars as pl

from acts_analysis.decide import notes
from acts_analysis.report.blocks import PANELS, ROWS, Block, Column, Figure, Note, Panel, Table
from acts_analysis.report.data import Data

DRAWN = 60  # configurations in a figure

COSTS = notes.COSTS | {"tokens": "generated tokens", "tokens_with_prompt": "prompt and generated tokens"}
GENERATED = "Generated tokens are a sample's thinking, answers and probes, without its prompt."
LOST = (
    "A sample is lost if the baseline did better on the same instance and seed, and won if it did worse. A baseline "
    "with other seeds lends its own in turn. Where it has no verdict, a sample is neither."
)
NAME = Column("name", "configuration", samples="counted")
MEAN_TOKENS = Column("mean_tokens", "generated tokens", ",.0f", meaning=GENERATED)
FAILED = Column("failed", "failed", samples="failed")


def cell_panels(
    data: Data,
    table: pl.DataFrame,
    draw: Callable[[pl.DataFrame], Iterable[Block]] | None,
    columns: Sequence[Column],
    drawn: int = DRAWN,
) -> Iterator[Block]:
    """A panel for each model and task of a table of cells. Its figures draw so many of the most accurate."""
    groups = data.named(table).partition_by("model", "task")
    before = accumulate(map(len, groups[:PANELS]), initial=0)
    shown = [group.head(ROWS) for group, rows in zip(groups[:PANELS], before, strict=False) if rows < ROWS]
    for group, whole in zip(shown, groups, strict=False):
        blocks = [
            replace(block, cells=group.sort("rank"), most=block.most or drawn) if isinstance(block, Figure) else block
            for block in (draw(group) if draw else ())
        ]
        keys = {"model": group["model"][0], "task": group["task"][0]}
        yield Panel(keys, [*blocks, Table(whole, [NAME, *columns])], group["shared"][0] or "")
    if len(shown) < len(groups):
        yield Note(f"Shown for {len(shown)} of {len(groups):,} models and tasks. The CSV file has them all.")


def quantity(data: Data, rows: pl.DataFrame) -> str:
    """What is compared in this model and task."""
    cells = data.with_suites.filter(model=rows["model"][0], task=rows["task"][0])
    return "win rate" if (cells["metric"] == "win_rate").any() else "accuracy"

"""What a section is made of. Every string here is plain text, and is escaped where it is shown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from acts_analysis.report.charts import Chart

PANELS = 48  # of one kind
ROWS = 5000  # of one table


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print. A warning stands out, and is repeated at the top of the page and in the terminal."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Column:
    """A column as shown. `form` is a format spec, or `points` or `+points` for a share in points, `p` or `money`.

    `low` and `high` name the ends of an interval, which follows the value. `samples` is the kind of sample that a
    value links to, or gives one for each row. `meaning` is a sentence that stands under the table.
    """

    name: str
    header: str
    form: str = ""
    _: KW_ONLY
    low: str | None = None
    high: str | None = None
    samples: str | pl.Expr | None = None
    meaning: str = ""


@dataclass(frozen=True)
class Table:
    """It is shown less any column that is absent or empty. With `csv`, all of `rows` goes to that file.

    The reader's choices apply to rows that have a `model`, a `task` or a `label`. A row's links to samples keep to
    the stratum in its column `members`.
    """

    rows: pl.DataFrame
    columns: Sequence[Column]
    caption: str = ""
    _: KW_ONLY
    csv: str | None = None
    folded: bool = False  # behind a click, for a table that repeats a figure


@dataclass(frozen=True)
class Csv:
    """A table that is only linked, as NAME.csv."""

    name: str
    rows: pl.DataFrame


@dataclass(frozen=True)
class Figure:
    """Shown, and written as figures/NAME.svg and .pdf. In a panel, the file's name and title include the panel's.

    `cells` says which configuration each `name` in the chart's data stands for, so that the reader's choices apply to
    it. Of those that are chosen, the first `most` are drawn.
    """

    name: str
    chart: "Chart"
    caption: str = ""
    _: KW_ONLY
    cells: pl.DataFrame | None = None
    most: int | None = None


@dataclass(frozen=True)
class Panel:
    """Blocks about one model and task, or the like. It is hidden when the reader chooses another."""

    keys: Mapping[str, Any]
    blocks: Sequence["Block"]
    detail: str = ""  # what its configurations share, such as their budgets


@dataclass(frozen=True)
class Widget:
    """One of the page's own templates, for what the other blocks cannot show."""

    template: str
    values: Mapping[str, Any] = field(default_factory=dict)


Block = Heading | Text | Note | Table | Csv | Figure | Panel | Widget


def panels(
    rows: pl.DataFrame,
    draw: Callable[[pl.DataFrame], Iterable[Block]],
    by: Sequence[str] = ("model", "task"),
    most: int = PANELS,
) -> Iterator[Block]:
    """A panel for each of the first `most` groups of rows. The others are only counted."""
    groups = rows.partition_by(list(by), as_dict=True, maintain_order=True)
    for key, group in list(groups.items())[:most]:
        if blocks := list(draw(group)):
            yield Panel(dict(zip(by, key, strict=True)), blocks, group["shared"][0] if "shared" in group else "")
    if len(groups) > most:
        yield Note(f"Shown for {most} of {len(groups):,} groups by {' and '.join(by)}. The CSV files have them all.")

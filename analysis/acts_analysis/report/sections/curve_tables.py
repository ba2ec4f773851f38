"""The tables of the sections about demonstrations. This is no section itself."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from acts_analysis.report.blocks import Block, Column, Csv, Table
from acts_analysis.support.labels import by_numbers, short_labels

_KEYS = {
    "model": "model",
    "task": "task",
    "family": "tasks",
    "label": "configuration",
    "configuration": "configuration",
}


def short_names(labels: Sequence[str]) -> tuple[dict[str, str], str]:
    """A name for each label, in order of their numbers, and a sentence about the words that they all had."""
    labels = sorted(set(labels), key=by_numbers)
    if len(labels) < 2:
        return {label: label for label in labels}, ""
    names, ending = short_labels(labels)
    shared = [ending] if ending else []
    if all(re.match(r"baseline (cot|direct|phasepilot)", name) for name in names):
        names, shared = [name.removeprefix("baseline ") for name in names], ["baseline", *shared]
    return dict(zip(labels, names, strict=True)), f" Labels leave out “{' … '.join(shared)}”." if shared else ""


def table(
    rows: pl.DataFrame, columns: Sequence[Column], caption: str = "", csv: str | None = None, folded: bool = False
) -> Iterator[Block]:
    """The rows under short labels, with their names first. A sole model is named at the top of the page."""
    if csv:
        yield Csv(csv, rows)
    keys = [key for key in _KEYS if key in rows.columns and (key != "model" or rows[key].n_unique() > 1)]
    keys = [key for key in keys if key != "family" or "task" not in keys]
    labelled = [name for name in ("label", "baseline", "configuration") if name in rows.columns]
    short, shared = short_names([label for name in labelled for label in rows[name].unique()])
    # The whole label stays, since the reader's choices go by it.
    names: dict[str, str] = {name: "name" if name == "label" else name for name in labelled}
    rows = rows.with_columns(pl.col(name).replace(short).alias(shown) for name, shown in names.items())
    first = [Column(names.get(key, key), _KEYS[key], samples="counted" if key == "label" else None) for key in keys]
    yield Table(rows, [*first, *columns], (caption + shared).strip(), folded=folded)

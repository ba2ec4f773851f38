"""What the reader came for: the policy to deploy, what it may lose, and what is missing."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.decide.headline import answer_lines
from acts_analysis.decide.notes import lacking, policy_name
from acts_analysis.decide.policy import MAPPINGS
from acts_analysis.report.blocks import Block, Column, Csv, Table, Text, Widget, panels
from acts_analysis.report.data import Data
from acts_analysis.tables.summary import coverage

TITLE = "The answer"

_CARDS = 6  # beyond this, a table is quicker to read

_LACKING = [
    *[Column("model", "model"), Column("task", "task"), Column("label", "configuration"), Column("demos", "demos")],
    *[Column("planned", "planned"), Column("samples", "with a verdict"), Column("missing", "not run yet")],
    *[Column("failed", "failed"), Column("ungraded", "no verdict"), Column("skipped", "prompts skipped")],
]
_BOUND = (1000 * pl.col("loss_bound") - 1e-9).ceil() / 1000  # rounded up, so that what is shown still holds
_CHEAPER = [
    *[Column("label", "cheaper policy"), Column("demos", "demos"), Column("saving", "saves", ".0%")],
    *[Column("loss_bound", "loses at most, points", "points"), Column("delta", "observed, points", "+points")],
    *[Column("n", "instances"), Column("fate", "in the race")],
]


def blocks(data: Data) -> Iterator[Block]:
    table, ranked = data.recommendations, {(row["model"], row["task"]): row for row in data.answers.to_dicts()}
    if not data.results.all_cells["samples"].sum():
        yield Text("There is none yet: no test sample has a verdict.")
    elif len(table) <= _CARDS:
        cards = [
            row | {"lines": answer_lines(row, ranked.get((row["model"], row["task"])))} for row in table.to_dicts()
        ]
        yield Widget("cards.html", {"cards": cards})
    else:
        yield _table(table, ranked)
    cheaper = table.filter(pl.col("cheaper").list.len() > 0).select("model", "task", "cheaper").explode("cheaper")
    if len(cheaper := cheaper.unnest("cheaper")):
        shown = cheaper.with_columns(pl.when(pl.col("demos").sum() > 0).then("demos"), loss_bound=_BOUND)
        yield from panels(shown, lambda rows: [Table(rows, _CHEAPER, "All these bounds hold together")], most=24)
        yield Csv("bounds", cheaper)
    yield Csv("recommendation", table.drop("cheaper", *MAPPINGS).with_columns(pl.col("notes").list.join(" ")))
    yield Csv("answer", data.answers)
    if len(gaps := coverage(data.results)):
        yield Table(gaps, _LACKING, "What is missing or failed, by configuration", csv="coverage", folded=True)


def _table(table: pl.DataFrame, ranked: dict[tuple[str, str], dict[str, object]]) -> Table:
    rows = table.to_dicts()
    names = [row["label"] and policy_name(row) for row in rows]
    gaps = [lacking(own) or None if (own := ranked.get((row["model"], row["task"]))) else None for row in rows]
    shown = table.with_columns(
        pl.Series("name", names, pl.String),
        pl.Series("lacking", gaps, pl.String),
        loss_bound=pl.when(pl.col("saving").is_not_null()).then(_BOUND),
    )
    columns = [
        *[Column("model", "model"), Column("task", "task"), Column("name", "policy"), Column("verdict", "verdict")],
        *[Column("saving", "saves", ".0%"), Column("loss_bound", "loses at most, points", "points")],
        *[
            Column("value", "score, %", "points", low="value_low", high="value_high"),
            Column("lacking", "missing or failed"),
        ],
    ]
    return Table(shown, columns, most=300)

"""What the reader came for: the policy to deploy, what it saves and may lose, and what is missing."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.decide.notes import lacking
from acts_analysis.decide.policy import MAPPINGS
from acts_analysis.report.blocks import Block, Column, Csv, Table, Widget, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import COSTS, FAILED, LOST, NAME
from acts_analysis.report.sections.decision_card import card, decision_of
from acts_analysis.tables.summary import coverage

TITLE = "Decision"

_BOUND = (1000 * pl.col("loss_bound") - 1e-9).ceil() / 1000  # rounded up, so that what is shown still holds
_LACKING = [
    *[Column("model", "model"), Column("task", "task"), Column("label", "configuration"), Column("demos", "demos")],
    *[Column("planned", "planned"), Column("samples", "with a verdict"), Column("missing", "not run yet")],
    *[FAILED, Column("ungraded", "no verdict", samples="ungraded"), Column("skipped", "prompts skipped")],
]
_OVERVIEW = [
    *[Column("model", "model"), Column("task", "task"), Column("decision", "decision")],
    *[Column("saving", "saves", ".0%"), Column("cost", "of"), Column("loss_bound", "loses at most, points", "points")],
    *[
        Column("value", "score, %", "points", low="value_low", high="value_high"),
        Column("lacking", "missing or failed"),
    ],
]


def blocks(data: Data) -> Iterator[Block]:
    table = data.recommendations
    ranked = {(row["model"], row["task"]): row for row in data.answers.to_dicts()}

    def draw(rows: pl.DataFrame) -> Iterator[Block]:
        row = data.counted(rows, "lost", "won", "differs").row(0, named=True)
        yield Widget("decision.html", card(row, ranked.get((row["model"], row["task"])), data))
        if row["cheaper"]:
            yield _bounds(data, _cheaper(rows), row["cost"], is_agreement=row["metric"] == "agreement")

    if not data.results.all_cells["samples"].sum():
        yield Widget("no_decision.html")
    else:
        if len(table) > 1:
            yield _overview(table, ranked)
        yield from panels(table, draw)
    if len(cheaper := _cheaper(table)):
        yield Csv("bounds", cheaper)
    yield Csv("recommendation", table.drop("cheaper", *MAPPINGS).with_columns(pl.col("notes").list.join(" ")))
    yield Csv("answer", data.answers)
    if len(gaps := coverage(data.results)):
        yield Table(gaps, _LACKING, "What is missing or failed, by configuration", csv="coverage", folded=True)


def _overview(table: pl.DataFrame, ranked: dict[tuple[str, str], dict[str, object]]) -> Table:
    rows = table.to_dicts()
    decisions = list(map(decision_of, rows))
    gaps = [lacking(own) or None if (own := ranked.get((row["model"], row["task"]))) else None for row in rows]
    # The figures of a best guess would read as those of the decision.
    deployed = pl.when(pl.Series([each.tone == "deploy" for each in decisions]))
    shown = table.drop("label").with_columns(
        pl.Series("decision", [f"{each.lead} {each.name}".strip() for each in decisions]),
        pl.Series("lacking", gaps, pl.String),
        deployed.then(pl.col("saving", "value", "value_low", "value_high")),
        cost=deployed.then(pl.col("cost").replace(COSTS)),
        loss_bound=deployed.then(_BOUND),
    )
    return Table(shown, _OVERVIEW)


def _cheaper(table: pl.DataFrame) -> pl.DataFrame:
    listed = table.filter(pl.col("cheaper").list.len() > 0).select("model", "task", "cheaper")
    return listed.explode("cheaper").unnest("cheaper")


def _bounds(data: Data, cheaper: pl.DataFrame, cost: str, *, is_agreement: bool) -> Table:
    changes = [
        Column("lost", "samples lost", samples="lost", meaning=LOST),
        Column("won", "samples won", samples="won"),
    ]
    columns = [
        *[NAME, Column("saving", f"saves, of {COSTS[cost]}", ".0%")],
        *[Column("loss_bound", "loses at most, points", "points"), Column("delta", "observed, points", "+points")],
        *([Column("differs", "other answers", samples="differs")] if is_agreement else changes),
        *[Column("n", "instances"), Column("fate", "in the race")],
    ]
    rows = data.counted(data.named(cheaper), "lost", "won", "differs").sort("saving", descending=True)
    return Table(rows.with_columns(loss_bound=_BOUND), columns, "Every cheaper policy. All these bounds hold together.")

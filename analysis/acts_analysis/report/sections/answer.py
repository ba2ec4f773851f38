"""What the reader came for: the best configuration, the cheapest that is no worse, and what is missing."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.decide.notes import answer_lines, cell_name, lacking
from acts_analysis.report.blocks import Block, Column, Csv, Note, Table, Text, Widget
from acts_analysis.report.data import Data
from acts_analysis.tables.summary import coverage

TITLE = "The answer"

_CARDS = 6  # beyond this, a table is quicker to read

_LACKING = [
    *[Column("model", "model"), Column("task", "task"), Column("label", "configuration"), Column("demos", "demos")],
    *[Column("planned", "planned"), Column("samples", "with a verdict"), Column("missing", "not run yet")],
    *[Column("failed", "failed"), Column("ungraded", "no verdict"), Column("skipped", "prompts skipped")],
]


def blocks(data: Data) -> Iterator[Block]:
    answers = data.answers
    if answers.is_empty() and len(data.agreement):
        yield Text("No task has gold answers, so there is no accuracy. Costs and agreement with the baseline follow.")
    elif not answers["n"].sum():
        yield Text("There is none yet: no test sample has a verdict.")
    else:
        yield _cards(answers) if len(answers) <= _CARDS else _table(answers)
        yield Note(
            f"“No worse” means that the 95% interval of the paired difference from the best lies above "
            f"−{100 * data.options.margin:g} points. The best is the highest of those tried, so its own figure tends "
            "to be high. To choose a policy to deploy, use “acts recommend”: it sets a loss against the baseline, not "
            "against the best, and measures its choice on held-out instances, so it may name another."
        )
    yield Csv("answer", answers)
    if len(gaps := coverage(data.results)):
        yield Table(gaps, _LACKING, "What is missing or failed, by configuration", csv="coverage", folded=True)


def _cards(answers: pl.DataFrame) -> Widget:
    return Widget("cards.html", {"cards": [row | {"lines": answer_lines(row)} for row in answers.to_dicts()]})


def _table(answers: pl.DataFrame) -> Table:
    rows = answers.to_dicts()
    words = {"cannot tell": "the data cannot tell", "best is cheapest": "the best itself"}
    cheapest = [
        cell_name(row, "cheapest") if row["verdict"] == "cheaper" else words.get(row["verdict"]) for row in rows
    ]
    shown = answers.with_columns(
        pl.Series("best", [row["best"] and cell_name(row, "best") for row in rows], pl.String),
        pl.Series("cheapest", cheapest, pl.String),
        pl.Series("lacking", [lacking(row) or None for row in rows], pl.String),
        pl.when(pl.col("verdict") == "cheaper").then("saving"),
    )
    judged = (answers["metric"] == "win_rate").any()
    columns = [
        *[Column("model", "model"), Column("task", "task"), Column("best", "best")],
        Column(
            "best_value", f"accuracy{' or win rate' if judged else ''}, %", "points", low="best_low", high="best_high"
        ),
        *[Column("tied", "others maybe as good"), Column("cheapest", "cheapest shown no worse")],
        *[Column("saving", "saves", ".0%"), Column("lacking", "missing or failed")],
    ]
    return Table(shown, columns, most=300)

"""Tells which of an instance's answers are the same, by what its run stored of its grader's view."""

import polars as pl

from acts_analysis.io.layout import ANSWER_GROUPS, table_of
from acts_analysis.io.locations import Location, parts_of, scan

_KEY = ["task", "instance_hash", "answer"]


class AnswerGroups:
    def __init__(self, run: Location) -> None:
        self._others = pl.DataFrame(schema=dict.fromkeys([*_KEY, "answer_group"], pl.String))
        for part in parts_of(run, table_of(ANSWER_GROUPS)):
            with scan(part, None, set()) as table:
                self._others = (
                    table.filter(pl.col("answer") != pl.col("answer_group")).select(self._others.columns).collect()
                )

    def added(self, samples: pl.DataFrame) -> pl.DataFrame:
        """Add `answer_group`: the spelling that stands for a sample's answer, which is its own unless another does."""
        if "answer" not in samples.columns:
            return samples
        if self._others.is_empty():
            return samples.with_columns(answer_group="answer")
        found = samples.select(_KEY).join(self._others, on=_KEY, how="left", maintain_order="left")
        return samples.with_columns(answer_group=found["answer_group"].fill_null(samples["answer"]))

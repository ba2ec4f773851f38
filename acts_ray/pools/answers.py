"""Reads a pool's gold answers and its traces' answers, by the same rules in every layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from acts_ray.formats.trials import as_reply
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance
from acts_ray.tasks.user.build import Draft, with_decimal_points
from acts_ray.tasks.user.cells import intact_text
from acts_ray.tasks.user.targets import target_of

# How programs write a gap. Under the other graders, any of these may be an answer.
_GAPS = frozenset(["NA", "N/A", "#N/A", "n/a", "<NA>", "nan", "NaN", "null", "NULL", "None"])
_WITHOUT_WORDS = ("number", "math", "choice")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")


@dataclass(frozen=True, kw_only=True)
class Grading:
    grader: str
    has_gold: bool
    target_is: str | None

    def reply(self, row: Row, answer: object) -> str:
        # A model may write anything, so only what a spreadsheet has made of it is refused.
        text = intact_text(row, answer, "answer") if row.origin.flat else row.as_text(answer, "answer")
        return "" if not text or (text in _GAPS and self.grader in _WITHOUT_WORDS) else as_reply(text)

    def with_golds(self, instances: Sequence[Instance], rows: Sequence[Row], column: str) -> list[Instance]:
        """Give each instance the gold answer of its row, if there are any."""
        if not self.has_gold or not rows[0].has(column):
            return list(instances)
        drafts = []
        for instance, row in zip(instances, rows, strict=True):
            gold, *others = target_of(row, column, self.grader, self.target_is).answers
            gold = _letter(row, gold, column) if self.grader == "choice" else gold
            drafts.append(Draft(row=row, instance=replace(instance, gold=gold, accepted=tuple(others))))
        return with_decimal_points(drafts, self.grader, self.target_is)


def _letter(row: Row, gold: str, column: str) -> str:
    if not (found := _LETTER.fullmatch(gold)):
        raise row.fault(f"a pool does not list the options, so {column!r} should be a letter; got {gold!r:.80}")
    return found[1].upper()

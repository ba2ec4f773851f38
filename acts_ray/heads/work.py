"""What the driver sends to replicas for head trials, and the rows that stand for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from acts_ray.formats.messages import Framing
from acts_ray.formats.stops import Stop
from acts_ray.grading import GradingProcess, Submission
from acts_ray.heads.conditions import REPLYING, Condition
from acts_ray.job.work import Case
from acts_ray.results.rows import Row
from acts_ray.support.hashing import digest

NO_CASE = Case(id="", hash="", query="", gold="", rubric="", meta="")


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """What the units of one study and number of demonstrations have in common."""

    names: Mapping[str, str]
    framing: Framing = Framing()  # noqa: RUF009 (a tuple)
    prefix: str = ""
    stop: Stop | None = None
    answer: int = 0
    donor: str = ""  # the prefix with many demonstrations


class HeadItem(NamedTuple):
    """A unit: one instance under one condition, or under all the patches, which share their donor."""

    frame: Frame
    case: Case
    conditions: Sequence[Condition]
    retry: bool = False  # it failed in an earlier run


def trial_id(condition: Condition, instance_hash: str) -> str:
    return digest(condition.id, instance_hash)


def blank_rows(work: HeadItem) -> Iterator[Row]:
    case = work.case
    for condition in work.conditions:
        yield {
            "trial_id": trial_id(condition, case.hash),
            "condition_id": condition.id,
            **work.frame.names,
            "instance_id": case.id or None,
            "instance_hash": case.hash,
            **{key: getattr(condition, key) for key in ("kind", "demos", "target", "draw", "layer", "heads")},
            **({"gold": case.gold, "grading": case.rubric} if condition.kind in REPLYING else {}),
        }


def grade(rows: Sequence[Row], grader: GradingProcess) -> None:
    """Most interventions leave most replies as they were, so each distinct one is graded once."""
    due = [row for row in rows if row.get("response") is not None]
    distinct = list(dict.fromkeys((row["grading"], row["response"], row["truncated"]) for row in due))
    verdicts = grader.grade(Submission(rubric=rubric, texts=[text], cut_off=[cut]) for rubric, text, cut in distinct)
    by_reply = dict(zip(distinct, verdicts, strict=True))
    for row in due:
        verdict = by_reply[row["grading"], row["response"], row["truncated"]]
        row.update(answer=verdict.answers[0], correct=verdict.correct, score=verdict.score, grade_error=verdict.error)

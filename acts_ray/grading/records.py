"""What goes into grading, and what comes out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from acts_ray.grading.guard import Fault

WITH_SPELLINGS = ("number", "math", "span")  # any other grader has one text for each answer
GRADERS = ("number", "math", "choice", "span", "label", "exact")
HARNESS = "lm_eval"  # the grader of a task of that library
VERSION = 4  # raise it whenever some response would get another verdict

Format = Literal["boxed", "line", "any"]  # `any`: the prompt asked for none

_LEFT_OUT_IF_EMPTY = ("fields", "state", "proof", "spans", "scoring", "doc")
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def default_format(grader: str) -> Format:
    return "boxed" if grader in ("number", "math") else "line"


@dataclass(frozen=True, kw_only=True)
class Rubric:
    """All that grading needs to know of an instance. It is stored with each sample, so regrading needs no data."""

    grader: str  # a built-in name, or `module:function`
    accepted: tuple[str, ...] = ()  # the gold answer first; with none, answers are read and picked, and not graded
    options: Mapping[str, str] = field(default_factory=dict)  # choice: key -> text; label: label -> ""
    format: Format = None  # type: ignore[assignment]  # what the prompt asked for; left out, the grader's default
    metric: str = "accuracy"  # or `f1`
    pass_at: float = 1.0
    version: str = str(VERSION)
    fields: tuple[str, ...] = ()  # those that the prompt asked a reply to have
    state: tuple[str, ...] = ()  # the variables that it should set
    proof: Mapping[str, Any] = field(default_factory=dict)  # of a generated task, to find a trace's first bad step
    spans: Sequence[Sequence[str]] = ()  # for F1: each accepted answer as its spans, where the data gives them
    # For a task of lm-evaluation-harness, as JSON: its filter and its metric, and the document that they read.
    scoring: str = ""
    doc: str = ""

    def __post_init__(self) -> None:
        if self.format is None:
            object.__setattr__(self, "format", default_format(self.grader))

    def without_gold(self) -> "Rubric":
        """All that a pick may know."""
        return replace(self, accepted=(), proof={}, spans=())

    def to_json(self) -> str:
        given = {key: value for key, value in vars(self).items() if value or key not in _LEFT_OUT_IF_EMPTY}
        return _encode({**given, "options": dict(self.options), "pass_at": float(self.pass_at)})

    @classmethod
    def from_json(cls, text: str) -> "Rubric":
        fields = json.loads(text)
        fields["spans"] = list(map(tuple, fields.get("spans", ())))
        return cls(**fields | {key: tuple(value) for key, value in fields.items() if isinstance(value, list)})


@dataclass(frozen=True, kw_only=True)
class Submission:
    rubric: str  # from `Rubric.to_json`
    texts: Sequence[str]  # the candidates, in order of position
    logprobs: Sequence[float] = (0.0,)  # each one's mean
    pick: str = "last"  # a key of `PICKS`
    scores: Sequence[float | None] = ()  # a verifier's, or the weights of a vote
    cut_off: Sequence[bool] = ()  # for each one: a budget ended this text, and not only the thinking before it
    is_sorting: bool = False  # all that is wanted is the verdict's `groups`


@dataclass(kw_only=True, slots=True)
class Mark:
    """The verdict on one candidate. By default, it has no answer."""

    answer: str | None = None
    answered: bool = False  # a user's grader need not say what answer it found
    correct: bool | None = False
    formatted: bool = False  # it has an answer, in the format that was asked for
    score: float = 0.0
    fault: Fault | None = None

    @classmethod
    def failed(cls, fault: Fault, answer: str | None = None) -> "Mark":
        return cls(answer=answer, answered=answer is not None, correct=False if fault.runaway else None, fault=fault)


@dataclass(kw_only=True)
class Verdict:
    chosen: int
    answers: list[str | None]
    corrects: list[bool | None]
    correct: bool | None = None  # None: the rubric has no gold answer, or the grader failed and `error` says how
    correct_strict: bool | None = None
    score: float | None = None
    error: str | None = None
    formatted: Sequence[bool] = ()  # for each candidate: it has the format and the fields that were asked for
    format_score: float | None = None
    answered: bool = False  # a user's grader need not say what answer it found, so `answers` cannot tell
    step_error: str | None = None
    groups: Sequence[int | None] = ()  # for each text, the first with the same answer; None if it has no answer


def ungraded(submission: Submission, error: str, chosen: int | None = None) -> Verdict:
    """The verdict on a submission that could not be graded at all."""
    count = len(submission.texts) if isinstance(submission.texts, list | tuple) else 0
    chosen = max(count - 1, 0) if chosen is None else chosen
    return Verdict(chosen=chosen, answers=[None] * count, corrects=[None] * count, error=error)

"""What every task gives the rest of the program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from acts_analysis.io.metrics import NO_GOLD
from acts_ray.formats.messages import History


class Step(NamedTuple):
    """One line of a structured trace: what is done, and the state variable that it sets."""

    text: str
    name: str = ""
    value: str = ""


@dataclass(frozen=True)
class Instance:
    """One problem. `question` is the turn that the model replies to, passage and lettered options included."""

    id: str
    question: str
    gold: str  # empty in a task that has none
    _: KW_ONLY
    history: History = ()  # the turns of a chat that come before `question`
    accepted: tuple[str, ...] = ()  # answers that are right besides `gold`
    options: Mapping[str, str] = field(default_factory=dict)  # for `choice`: key -> text; for `label`: label -> ""
    solution: str = ""  # worked reasoning, shown when this is a demonstration
    meta: Mapping[str, Any] = field(default_factory=dict)  # strata, as JSON values
    cluster: str | None = None  # shared by questions that depend on each other, as those on one passage do
    place: str = field(default="", compare=False)  # in a user's data, for messages
    # For the `phasepilot` style. Where these are empty, it shows the question and the solution.
    layout: Sequence[str] = ()  # the whole question again, as labelled lists in the question's own order
    state: Mapping[str, str] = field(default_factory=dict)  # the task's state variables before the first step
    steps: Sequence[Step] = ()
    # Of generated tasks.
    distractors: str = ""  # the part of the question that has no bearing on the answer
    proof: Mapping[str, Any] = field(default_factory=dict)  # JSON, from which grading finds a trace's first bad step
    # For F1: each accepted answer, the gold included, as its spans. Where this is empty, an "and" makes a list.
    spans: Sequence[Sequence[str]] = ()
    doc: str = ""  # of a borrowed task: the JSON of the document, which its filters and metrics read


class Standard(NamedTuple):
    """What a judge holds a reply against. By default, that is the gold answer as a reference."""

    gold_is_rubric: bool = False
    rubric: str | None = None  # for every question

    def key(self) -> list[object]:
        return [] if self == Standard() else [list(self)]


@dataclass(frozen=True, kw_only=True)
class Borrowed:
    """What a task of lm-evaluation-harness brings besides its instances, whose questions are whole prompts."""

    prompts: str  # stands for them in ids; the tasks of its other filters and metrics have the same
    examples: int  # in each prompt
    stop: tuple[str, ...]
    templated: bool
    scoring: str  # JSON: the settings that grade a reply
    sources: Mapping[str, bytes]  # the user's modules that those name
    version: str  # of all that decides a verdict


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str  # the `task` column; it carries the settings that change the instances
    grader: str  # a built-in grader, `module:function`, `judge` or `lm_eval`
    instances: Sequence[Instance]
    revision: str  # of the data, for the manifest
    commits: Mapping[str, str] = field(default_factory=dict)  # of the Hub's repositories; its pool may add one
    # Loads the demonstrations, none of them a test instance; called only if a prompt has some. None: it has no pool.
    pool: Callable[[], Sequence[Instance]] | None = None
    metric: str = "accuracy"  # or `f1`, `win_rate` or `agreement`
    pass_at: float = 1.0  # the `score` from which an answer is correct
    standard: Standard = field(default_factory=Standard)
    borrowed: Borrowed | None = None
    split: str = "test"
    suite: str | None = None  # tasks of one suite, such as BBH's, are also pooled
    notes: tuple[str, ...] = ()  # what the user should know, printed at planning
    gaps: tuple[str, ...] = ()  # how it differs from the benchmark of its name, which the report says too
    state: tuple[str, ...] = ()  # the names of its state variables

    @property
    def has_gold(self) -> bool:
        return self.metric != NO_GOLD


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    """A built-in task, as `acts list` shows it."""

    name: str
    description: str
    grader: str
    source: str
    licence: str

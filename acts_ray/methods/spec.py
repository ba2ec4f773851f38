"""What a method declares about itself. Planning and analysis read this, and never test a method's name."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated, Any, Literal, TypeVar, get_args

from acts_analysis.support.argument_types import Count, Positive
from acts_analysis.support.arguments import Wanted, one_of
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.traces import Traces
from acts_ray.grading import PICKS
from acts_ray.support.arguments import checked
from acts_ray.support.errors import InputError, describe, unknown

F = TypeVar("F", bound=Callable[..., Any])

Settings = Mapping[str, Any]
# A thinking phase; exact probabilities of chosen tokens; those of sampled tokens; a grader that compares answers;
# the confidence of each token; an engine that can stop in the middle of a reply.
Need = Literal["thinking", "signal", "logprobs", "answers", "confidence", "pauses"]
Trigger = Literal["control", "boundary", "paragraph", "reflection", "position"]
_Signal = Annotated[float, Wanted(words="a probability from 0 to 1, math.inf", holds=lambda x: 0 <= x <= 1 or x == inf)]
_Pick = Annotated[str, one_of(PICKS)]

_ATTRIBUTE = "__acts_spec__"
_UNDECLARED: frozenset[Need] = frozenset({"signal", "logprobs", "answers"})  # it may use any of these
_OF_TRIGGER: dict[Trigger | None, set[Need]] = {
    "control": {"signal"},
    "boundary": {"signal", "thinking"},
    "paragraph": {"thinking"},
    "reflection": {"thinking"},
}


@checked
@dataclass(frozen=True, kw_only=True)
class Bound:
    """The most that a method can do for one sample."""

    traces: Positive = 1
    answers: Positive = 1
    critiques: Count = 0
    trials: Count = 0
    probe_tokens: Count = 0  # that its calls of `probe` read and write
    question: str | None = None  # of its critiques, if that is not the usual one
    looks_back: bool = False  # it may answer from a bookmark, after it has read further


@dataclass(frozen=True, kw_only=True)
class Traits:
    """A method's properties at given settings and a given thinking budget."""

    needs: frozenset[Need]
    declared: bool  # if not, `needs` is all that it might need
    trigger: Trigger | None  # what it waits for in order to stop or fork early; None if it does neither
    least_signal: float  # the smallest along a trace that it acts on; infinite if it reads none
    bound: Bound | None
    pick: str | None
    warning: str | None
    over_traces: bool

    @property
    def reads_answers(self) -> bool:
        """Whether what it decodes depends on which answers the grader takes for the same."""
        return self.over_traces and self.pick is None

    @property
    def may_probe(self) -> bool:
        return self.bound is None or self.bound.trials > 0

    @property
    def forks(self) -> bool:
        """Whether it takes several answers along one trace."""
        return self.bound is not None and self.bound.answers > self.bound.traces

    def with_each(self, each: "Traits", think: int) -> "Traits":
        """Give those of a vote whose traces are all steered by a method with the traits `each`."""
        bound = None
        if self.bound and each.bound:
            # A reading of the boundary takes a token, and so may the end of a text from which it looked back.
            readings = think * (each.trigger == "boundary") + each.bound.looks_back
            bound = replace(
                self.bound,
                critiques=self.bound.traces * each.bound.critiques,
                trials=self.bound.trials + self.bound.traces * each.bound.trials,
                probe_tokens=self.bound.traces * (each.bound.probe_tokens + readings),
                question=each.bound.question,
            )
        return replace(self, needs=self.needs | each.needs, bound=bound, warning=self.warning or each.warning)

    def describe(self) -> dict[str, Any]:
        """Give what the manifest records."""
        return {"needs": sorted(self.needs), "trigger": self.trigger, "forks": self.forks}


@dataclass(frozen=True, kw_only=True)
class Spec:
    needs: frozenset[Need] = frozenset()
    declared: bool = False
    trigger: Trigger | Callable[[Settings], Trigger] | None = None
    least_signal: float | Callable[[Settings], float] = 0.0
    bound: Bound | Callable[[Settings, int], Bound] | None = None
    pick: str | None = None
    check: Callable[[Settings, int], str | None] | None = None
    thinking: bool = True
    over_traces: bool = False

    def trigger_at(self, settings: Settings) -> Trigger | None:
        trigger = _evaluated("trigger", self.trigger, settings)
        if trigger not in (None, *get_args(Trigger)):
            raise InputError(unknown("trigger", trigger, get_args(Trigger)))
        return trigger

    def traits(self, settings: Settings, think: int) -> Traits:
        trigger = self.trigger_at(settings)
        bound = _evaluated("bound", self.bound, settings, think)
        if not isinstance(bound, Bound | None):
            raise InputError(f"`bound` should give a Bound, got {bound!r:.80}")
        is_unknown = not self.declared and not self.over_traces  # traces offer no signal
        needs = {*self.needs, *_OF_TRIGGER.get(trigger, ()), *(_UNDECLARED if is_unknown else ())}
        if self.over_traces:
            needs.add("answers")
        if bound and bound.critiques:
            needs.add("signal")
        reads_signal = trigger == "control" or "signal" in self.needs or is_unknown
        least = _evaluated("least_signal", self.least_signal, settings) if reads_signal else inf
        if not isinstance(least, int | float) or not least >= 0:
            raise InputError(f"`least_signal` should give a number from 0, got {least!r:.80}")
        warning = _evaluated("check", self.check, settings, think)
        return Traits(
            needs=frozenset(needs),
            declared=self.declared,
            trigger=trigger,
            least_signal=least,
            bound=bound,
            pick=self.pick,
            warning=warning,
            over_traces=self.over_traces,
        )


@checked
def method(
    *,
    over: type[Cursor] | type[Traces] | None = None,
    needs: Collection[Need] = (),
    trigger: Trigger | Callable[[Settings], Trigger] | None = None,
    least_signal: _Signal | Callable[[Settings], float] = 0.0,
    bound: Bound | Callable[[Settings, int], Bound] | None = None,
    check: Callable[[Settings, int], str | None] | None = None,
    pick: _Pick | None = None,
    thinking: bool = True,
) -> Callable[[F], F]:
    """Declare a method's properties.

    `over` is what it is given: by default a cursor, unless its first parameter is annotated as `Traces`.
    `trigger` may be a function of the settings, and `bound` one of the settings and the thinking budget. `check` takes
    those two as well: it raises InputError for settings that cannot work, or returns a warning. `pick` is the rule
    that chooses among its replies, for a method that draws several and reads no answer itself. With `thinking` off, its
    prompt asks for none. `least_signal`, which may be a function of the settings too, is the smallest signal that
    changes what it does.
    """

    @checked
    def declare(function: F) -> F:
        bare = spec_of(function)
        spec = Spec(
            over_traces=bare.over_traces if over is None else over is Traces,
            needs=bare.needs.union(needs),
            declared=True,
            trigger=trigger,
            least_signal=least_signal,
            bound=bound,
            pick=pick,
            check=check,
            thinking=thinking,
        )
        setattr(function, _ATTRIBUTE, spec)
        return function

    return declare


@checked
def needs_thinking(function: F) -> F:
    """Declare only that a method needs a thinking phase, so that planning refuses it where there is none."""
    spec = spec_of(function)
    setattr(function, _ATTRIBUTE, replace(spec, needs=spec.needs | {"thinking"}))
    return function


def spec_of(function: Callable[..., Any]) -> Spec:
    if spec := getattr(function, _ATTRIBUTE, None):
        return spec
    first = next(iter(inspect.signature(function).parameters.values()), None)
    return Spec(over_traces=first is not None and first.annotation in (Traces, "Traces", "acts_ray.Traces"))


def _evaluated(name: str, declared: Any, *arguments: object) -> Any:
    """Call a declaration that is a function. It may be a user's, so its faults are faults of input."""
    try:
        return declared(*arguments) if callable(declared) else declared
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the method's `{name}` failed: {describe(error)}") from None

"""What a method gives back, and what it is charged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

Limit = Literal["budget", "context"]
StopReason = Literal["model", "policy", Limit]  # who ended the thinking
EventKind = Literal["spike", "attempt", "critique", "probe", "trial", "inject", "fork", "stop"]


class Candidate(NamedTuple):
    text: str
    logprob: float  # the mean over the sampled tokens that lead to it, thinking included
    position: int  # thinking tokens before it
    truncated: bool  # a budget or the context cut it off, or the thinking before it
    branch_id: str
    end: int  # tokens of that branch that it includes
    score: float | None = None  # a verifier's, or its weight in a vote
    cut_off: bool = False  # it was this text that they cut off; not stored, since the traces tell


@dataclass(frozen=True)
class Outcome:
    """Candidate answers and the rule that picks one. The pick is made in grading, since a vote needs the grader."""

    candidates: Sequence[Candidate]
    pick: str
    stop_reason: StopReason


class Rating(int):
    """The most probable digit from 1 to 5. `probabilities` has all five, not normalised."""

    probabilities: tuple[float, ...]

    def __new__(cls, probabilities: Sequence[float]) -> Self:
        rating = super().__new__(cls, probabilities.index(max(probabilities)) + 1)
        rating.probabilities = tuple(probabilities)
        return rating

    @property
    def expected(self) -> float:
        """The mean rating under the five probabilities. It breaks the ties that the top digit would leave."""
        mass = sum(self.probabilities)
        return sum(digit * p for digit, p in enumerate(self.probabilities, 1)) / mass if mass else 1.0


class Event(NamedTuple):
    position: int
    kind: EventKind
    value: float | None  # the signal; for a critique, the rating; for a trial, its confidence


@dataclass(slots=True, kw_only=True)
class Usage:
    """What a method would have spent alone."""

    think_tokens: int = 0
    answer_tokens: int = 0
    probe_tokens: int = 0
    sampled_tokens: int = 0  # those that an engine has to decode: not the injected ones, but the replaced ones
    calls: int = 0
    # Besides the prompt, its calls submit these.
    written_tokens: int = 0  # new ones
    trace_tokens: int = 0  # those of its trace so far
    verifier_calls: int = 0  # of `calls`
    verifier_tokens: int = 0  # of `probe_tokens`
    forks: int = 0
    steps: int = 0
    events: list[Event] = field(default_factory=list)

    @property
    def total_tokens(self) -> int:
        return self.think_tokens + self.answer_tokens + self.probe_tokens

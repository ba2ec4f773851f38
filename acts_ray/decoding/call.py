"""A method with its settings and budgets."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from acts_ray.decoding.outcome import Outcome
from acts_ray.formats.sampling import Sampling

Method = Callable[..., Coroutine[Any, Any, Any]]


class Stopping(NamedTuple):
    """A method over a cursor, with its settings."""

    method: Method
    settings: Mapping[str, Any]


class Voting(NamedTuple):
    """What there is to say of a method over traces."""

    pick: str | None = None  # the rule of its vote, if it reads no answer itself
    each: Stopping | None = None  # steers every one of its traces


@dataclass(frozen=True, kw_only=True)
class Call:
    method: Method
    settings: Mapping[str, Any]
    sampling: Sampling
    think: int  # ignored if the model has no thinking phase
    answer: int
    voting: Voting | None = None
    watch_eos: bool = False
    closing: str | None = None  # a sentence that is written wherever the thinking is ended for the model
    total: int | None = None  # the most that the prompt and the usage may add up to
    traces: int = 1  # that it decodes side by side
    rating_tokens: int = 0  # what another model will read to rate one reply, apart from the reply
    may_vote: bool = True  # false if no grader will be there to compare its answers
    returns: type = Outcome  # another type for a question to the model, which is no policy
    key: str = ""  # by which a run can drop it
    tag: int = 0  # tells the watchdog which call is running

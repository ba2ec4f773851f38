"""One method's run on one tree. Its coroutines are driven by the decoder: asyncio would cost more than a token does."""

from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

from acts_ray.decoding.engine import Sampling
from acts_ray.decoding.outcome import Bill, Event, Outcome
from acts_ray.errors import ActsError

MAX_EVENTS = 500_000  # several for each token of the longest budgets; past that, a method is going in circles

Method = Callable[..., Coroutine[Any, Any, Outcome]]


@dataclass(frozen=True)
class Call:
    """A method with its settings and budgets."""

    method: Method
    settings: Mapping[str, Any]
    sampling: Sampling
    think: int  # ignored if the model has no thinking phase
    answer: int
    watch_eos: bool = False
    tag: int = 0  # tells the watchdog which call is running
    total: int | None = None  # the most that the prompt and the bill may add up to
    rating_tokens: int = 0  # what another model will read to rate one reply, apart from the reply


@dataclass(slots=True, eq=False)
class Strand:
    """A coroutine of an attempt. Awaiting it gives its result."""

    coroutine: Coroutine[Any, Any, Any]
    attempt: "Attempt"
    clock: int  # decode steps that came before this point, one after another
    done: bool = False
    result: Any = None
    joined_by: list["Strand"] = field(default_factory=list)

    def __await__(self) -> Generator["Strand", None, Any]:
        if not self.done:
            yield self
        self.attempt.clock = max(self.attempt.clock, self.clock)
        return self.result


@dataclass(slots=True, eq=False)
class Attempt:
    call: Call
    schedule: Callable[[Strand], None]
    owner: Any  # the decoder's record of the unit
    bill: Bill = field(default_factory=Bill)
    outcome: Outcome | None = None
    error: str | None = None
    clock: int = 0  # of the strand that is running
    strands: int = 0  # not yet done
    asked: set[str] = field(default_factory=set)  # the side branches that it has paid for

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Strand:
        strand = Strand(coroutine, self, self.clock)
        self.strands += 1
        self.schedule(strand)
        return strand

    def sampled(self, tokens: int) -> None:
        self.bill.sampled_tokens += tokens
        self.clock += tokens

    def note(self, position: int, kind: str, value: float | None = None) -> None:
        if len(self.bill.events) >= MAX_EVENTS:
            raise ActsError(f"the method made {MAX_EVENTS:,} decisions without ending")
        self.bill.events.append(Event(position, kind, value))

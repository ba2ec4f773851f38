"""One method's run on one tree. The decoder drives its coroutines, since asyncio would cost more than a token does."""

from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from acts_ray.decoding.branch import Read
from acts_ray.decoding.call import Call
from acts_ray.decoding.ledger import Ledger
from acts_ray.decoding.outcome import Event, EventKind, Usage
from acts_ray.decoding.tree import Tree
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.stops import Stop
from acts_ray.grading.sorting import Groups, Text
from acts_ray.support.errors import ActsError

T = TypeVar("T")

MAX_EVENTS = 500_000  # several for each token of the longest budgets; past that, a method is going in circles


class Dropped(ActsError):
    """Ends a method whose result is no longer wanted."""


@dataclass(slots=True, eq=False, kw_only=True)
class Routine:
    """A coroutine of a policy run: its method, a fork, or one of several draws. Awaiting it gives its result."""

    coroutine: Coroutine[Any, Any, Any]
    run: "PolicyRun"
    clock: int  # decode steps that came before this point, one after another
    done: bool = False
    result: Any = None
    joined_by: list["Routine"] = field(default_factory=list)

    def __await__(self) -> Generator["Routine", None, Any]:
        if not self.done:
            yield self
        self.run.clock = max(self.run.clock, self.clock)
        return self.result


class Sorting(NamedTuple):
    """A wait for the grader, which works in another process."""

    groups: Future[Groups]

    def __await__(self) -> Generator["Sorting", None, Groups]:
        if not self.groups.done():
            yield self
        return self.groups.result()


@dataclass(slots=True, eq=False, kw_only=True)
class PolicyRun:
    call: Call
    tree: Tree
    context: int  # the longest sequence that the engine takes
    stop: Stop | None  # ends an answer
    schedule: Callable[[Routine], None]
    interrupt: Callable[[Read], None]  # ends the wait for a read at once
    sort: Callable[[tuple[Text, ...]], Sorting]
    usage: Usage = field(default_factory=Usage)
    ledger: Ledger = field(default_factory=Ledger)
    counts: Counter[str] = field(default_factory=Counter)  # of what it did, for `check_method`
    clock: int = 0  # of the routine that is running
    routines: int = 0  # not yet done
    # Once it has ended, it has one of these.
    outcome: Any = None  # of the type `call.returns`
    error: ActsError | None = None

    @property
    def chat_format(self) -> ChatFormat:
        return self.tree.chat_format.with_closing(self.call.closing)

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Routine:
        routine = Routine(coroutine=coroutine, run=self, clock=self.clock)
        self.routines += 1
        self.schedule(routine)
        return routine

    async def side_by_side(self, coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
        routines = list(map(self.spawn, coroutines))
        return [await routine for routine in routines]

    def count_call(self, context: int, *, written: int) -> None:
        """Count a request to the engine. Its context ends in `written` tokens that no earlier one has had."""
        self.usage.calls += 1
        self.usage.written_tokens += written
        self.usage.trace_tokens += context - written - self.tree.root.base

    def count_sampled(self, tokens: int) -> None:
        self.usage.sampled_tokens += tokens
        self.clock += tokens

    def note(self, position: int, kind: EventKind, value: float | None = None) -> None:
        if len(self.usage.events) >= MAX_EVENTS:
            raise ActsError(f"the method made {MAX_EVENTS:,} decisions without ending")
        self.usage.events.append(Event(position, kind, value))

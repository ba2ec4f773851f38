"""What a voting method is given: many traces of one prompt, decoded now or recorded earlier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf
from operator import index

from acts_ray.decoding.outcome import Candidate, Outcome, StopReason
from acts_ray.decoding.pace import Floor
from acts_ray.formats.trials import Trial
from acts_ray.support.errors import ActsError

MOST_TRACES = 1024


class Trace(ABC):
    """One reply to the prompt. It moves only when its `Traces` are advanced."""

    __slots__ = ("answer", "candidate", "done", "dropped", "tokens")

    def __init__(self) -> None:
        self.tokens = 0  # its length so far: of its thinking, or of its reply where that is not told apart
        self.done = False  # it has given its final answer
        self.dropped = False
        # Its final answer, or else that of a trial where it stands. Equal answers have the same number.
        self.answer: int | None = None
        self.candidate: Candidate | None = None  # the reply that has that answer

    @abstractmethod
    def confidence(self, window: int) -> float:
        """Give its lowest mean confidence over so many tokens in a row, or its whole mean if it is shorter."""

    @abstractmethod
    async def trial(self) -> Trial:
        """Ask a running trace for a short answer, which is its `answer` until it moves on."""

    def drop(self) -> None:
        """Take it no further. What it has cost so far stays billed."""
        self.dropped = True

    def _need_running(self) -> None:
        if self.done or self.dropped:
            raise ActsError("trial() is for a running trace, and this one is done or dropped")


class Traces(ABC):
    """Draw i is the same trace for every method. A trace is running until it is done or dropped."""

    def __init__(self, *, pick: str | None, most: int) -> None:
        """With a `pick`, the method never reads an answer. `most` is the number that it says it may draw."""
        self._pick, self._most = pick, most
        self._drawn: list[Trace] = []
        self._was_stopped = False  # a stopping policy has ended some trace
        self._is_short = False  # `budget.total` could not pay for some trace

    def draw(self, n: int) -> list[Trace]:
        """Give the next n traces. They cost nothing until they advance."""
        start = len(self._drawn)
        if index(n) < 0 or start + n > MOST_TRACES:
            raise ActsError(f"draw({n}) after {start} traces; a method may draw from 0 to {MOST_TRACES:,} in all")
        new = self._draw(range(start, start + n))
        self._drawn += new
        return new

    async def advance(
        self, tokens: int | None = None, *, min_confidence: float | None = None, window: int | None = None
    ) -> None:
        """Take all running traces that many tokens further, side by side, or by default to their ends.

        One whose thinking ends on the way also gives its answer. With `min_confidence`, a trace halts at the first
        token where its mean confidence over the last `window` tokens is below that.
        """
        if (min_confidence is None) != (window is None):
            raise ActsError("advance() takes `min_confidence` and `window` together")
        floor = None if min_confidence is None else Floor(positive(window, "window"), float(min_confidence))
        await self._advance(None if tokens is None else positive(tokens, "tokens"), floor)

    @abstractmethod
    async def first(self, m: int) -> list[Trace]:
        """Advance until m traces have ended their thinking, and give those, with their answers, shortest first.

        The others stand at the length of the m-th. One that its budget cuts has not ended, so there may be fewer.
        """

    @abstractmethod
    async def probe(self) -> None:
        """Make a trial of every running trace, side by side."""

    def vote(self, among: Sequence[Trace], weights: Sequence[float] | None = None) -> Outcome:
        """Give the outcome: the answer with the most votes or weight. A tie goes to the one that is first here."""
        among = list(among)
        if len(set(among)) < len(among):
            raise ActsError("vote() was given the same trace twice")
        candidates = [trace.candidate for trace in among if trace.candidate]
        if weights is not None:
            if len(weights) != len(among) or not all(0 <= weight < inf for weight in weights):
                raise ActsError(
                    f"vote() needs a weight from 0 for each of its {len(among)} traces, got {weights!r:.80}"
                )
            pairs = zip(among, weights, strict=True)
            candidates = [trace.candidate._replace(score=float(weight)) for trace, weight in pairs if trace.candidate]
        if not self._has_begun():
            raise ActsError("vote() came before any trace had moved; `await traces.advance()` first")
        return Outcome(candidates or [self._no_answer()], self._pick or "plurality", self._stop_reason(candidates))

    def _stop_reason(self, candidates: Sequence[Candidate]) -> StopReason:
        if self._is_short or (candidates and all(candidate.truncated for candidate in candidates)):
            return "budget"
        is_whole = len(self._drawn) >= self._most and all(trace.done for trace in self._drawn)
        return "model" if is_whole and not self._was_stopped else "policy"

    @abstractmethod
    def _draw(self, numbers: range) -> list[Trace]: ...

    @abstractmethod
    async def _advance(self, tokens: int | None, floor: Floor | None) -> None: ...

    @abstractmethod
    def _has_begun(self) -> bool: ...

    @abstractmethod
    def _no_answer(self) -> Candidate: ...


def positive(given: object, name: str) -> int:
    """Check a count in the method's own call, since a fault in the loop that all methods share would fail them all."""
    if not hasattr(given, "__index__") or index(given) < 1:
        raise ActsError(f"`{name}` should be a whole number from 1, got {given!r:.80}")
    return index(given)

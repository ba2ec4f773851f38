"""One branch of a trace tree, and the reads that wait on it."""

from array import array
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal

from acts_ray.engines.base import CONFIDENCE, Reply
from acts_ray.formats.sampling import Sampling

SideKind = Literal["boundary", "critique", "probe", "trial", "verify"]  # these branches are no part of a trace
QUESTIONS = ("boundary", "critique", "probe", "verify")  # these watch the choices of a question
Kind = Literal["prompt", "start", "inject", "sample", "answer", SideKind]


class Signal:
    """The summed probability of some watched tokens at each position of a branch, and its running total."""

    __slots__ = ("above", "columns", "reach", "sums", "values")

    def __init__(self, columns: tuple[int, ...]) -> None:
        self.columns = columns
        self.values = array("f")  # rounded as in Parquet, so a stored trace gives the same decisions
        self.sums = array("d", [0.0])  # sums[i] covers the first i values
        self.above = self.reach = inf  # the lowest bars of the waiting reads

    def push(self, watched: "array[float]", row: int) -> bool:
        value = 0.0
        for column in self.columns:
            value += watched[row + column]
        self.values.append(value)
        value = self.values[-1]
        total = self.sums[-1] + value
        self.sums.append(total)
        return value > self.above or total >= self.reach


@dataclass(slots=True, eq=False, kw_only=True)
class Read:
    """Waits for the first token from `at` that is in `stops` or passes a bar. Gives its index, or else `end`."""

    branch: "Branch"
    at: int
    end: int
    stops: Mapping[int, bool]
    signal: Signal
    above: float = inf
    reach: float = inf
    halts: "Callable[[Branch, int], bool] | None" = None  # a further test of each index
    may_interrupt: bool = False  # whoever waits for it looks at `is_interrupted`
    is_interrupted: bool = False

    def scan(self) -> bool:
        """Look through what is decoded, and say whether the wait is over."""
        tokens, values, sums = self.branch.tokens, self.signal.values, self.signal.sums
        stop, halts = min(self.end, len(tokens)), self.halts
        for i in range(self.at, stop):
            if (
                values[i] > self.above
                or sums[i + 1] >= self.reach
                or self.stops[tokens[i]]
                or (halts and halts(self.branch, i))
            ):
                self.at = i
                return True
        self.at = stop
        return stop == self.end

    def __await__(self) -> Generator["Read", None, int]:
        if not self.scan():
            yield self
        return self.at


@dataclass(slots=True, kw_only=True)
class Segment:
    """The tokens of one engine request, or a stretch of them."""

    request: int
    start: int
    end: int  # while the request is open, the most that it can reach
    submitted: int  # the context that it was given
    cached: int = 0
    cacheable: int = 0  # if it submits only the prompt: how much of that earlier prompts shared
    pieces: Sequence[str] = ()
    continues: bool = False  # an earlier segment has its request's first tokens, and its counts


class Branch:
    """The first `offset` tokens of `parent`, then `injected`, then what the model samples."""

    def __init__(
        self,
        *,
        id: str,
        parent: "Branch | None",
        offset: int,
        injected: Sequence[int],
        sampling: Sampling,
        watch: tuple[int, ...],
        kind: Kind,
    ) -> None:
        self.id = id
        self.parent = parent
        self.offset = offset
        self.sampling = sampling
        self.watch = watch
        self.kind = kind
        self.injected = array("i", injected)
        self.injected_text = ""
        self.base: int = (parent.base + offset if parent else 0) + len(injected)  # context before its first token
        self._above: tuple[bytes, ...] = parent._lead if parent else ()
        self.tokens = array("i")
        self.logprobs = array("f")
        self.watched = array("f")  # a row of len(watch) for each token
        self.reply: Reply | None = None  # from a chat endpoint, whose tokens do not hold its text
        self.spikes: set[int] = set()
        self.segments: list[Segment] = []  # those not yet stored
        self.open: Segment | None = None  # it starts after those
        self.reads: list[Read] = []
        self._signals: dict[tuple[int, ...], Signal] = {}
        self._stops: dict[int, Mapping[int, bool]] = {}
        self._end: float = inf

    def context(self, length: int) -> "array[int]":
        """Everything up to and including this branch's first `length` tokens."""
        return array("i", b"".join([*self._above, *self._own_lead(), self.tokens[:length]]))

    def last(self, length: int, count: int) -> "array[int]":
        """The last `count` tokens of `context(length)`."""
        if count <= length:
            return self.tokens[length - count : length]
        pieces: list[array[int]] = []
        branch: Branch | None = self
        while branch is not None and count > 0:
            for source, end in (branch.tokens, length), (branch.injected, len(branch.injected)):
                pieces.append(source[max(0, end - count) : end])
                count -= len(pieces[-1])
            length = branch.offset
            branch = branch.parent
        return array("i", b"".join(reversed(pieces)))

    @cached_property
    def _lead(self) -> tuple[bytes, ...]:
        """All before its first token, for its children. Each piece is over twice the next, so that they stay few.

        To walk up the tree for each request would take a step for every `Wait` so far, and a whole copy in each
        branch would take memory in proportion to the square of a trace's length.
        """
        pieces, last = [*self._above], b"".join(self._own_lead())
        while pieces and len(pieces[-1]) <= 2 * len(last):
            last = pieces.pop() + last
        return (*pieces, last)

    def _own_lead(self) -> "list[array[int]]":
        return [self.parent.tokens[: self.offset], self.injected] if self.parent else [self.injected]

    def signal(self, columns: tuple[int, ...]) -> Signal:
        if (signal := self._signals.get(columns)) is None:
            signal = self._signals[columns] = Signal(columns)
            for row in range(0, len(self.watched), len(self.watch)):
                signal.push(self.watched, row)
        return signal

    def confidences(self, length: int) -> list[float]:
        """Those of the sampled tokens in `context(length)`."""
        pieces, branch = [], self
        while branch.parent:
            if branch.watch[-1] == CONFIDENCE:  # a trial's are not recorded
                pieces.append(branch._confidence().values[:length])
            branch, length = branch.parent, branch.offset
        return [value for piece in reversed(pieces) for value in piece]

    def recent_confidence(self, length: int, count: int) -> float | None:
        """The sum of the last `count` of those, if there are so many."""
        total, branch = 0.0, self
        while branch.parent:
            sums = branch._confidence().sums
            total += sums[length] - sums[max(0, length - count)]
            if (count := count - length) <= 0:
                return total
            branch, length = branch.parent, branch.offset
        return None

    def _confidence(self) -> Signal:
        return self.signal((len(self.watch) - 1,))

    def wait(self, read: Read) -> None:
        """Keep only the lowest bar of each kind, so that a token costs the same however many methods wait."""
        self.reads.append(read)
        self._end = min(self._end, 0 if read.halts else read.end)
        self._stops[id(read.stops)] = read.stops
        read.signal.above = min(read.signal.above, read.above)
        read.signal.reach = min(read.signal.reach, read.reach)

    def append(self, token: int, logprob: float, watched: Sequence[float]) -> bool:
        """Add a decoded token, and say whether it may end a wait."""
        row = len(self.watched)
        self.tokens.append(token)
        self.logprobs.append(logprob)
        self.watched.extend(watched)
        wakes = len(self.tokens) >= self._end
        for signal in self._signals.values():
            wakes |= signal.push(self.watched, row)
        for stops in self._stops.values():
            wakes |= stops[token]
        return wakes

    def wake(self) -> list[Read]:
        """Remove and return the reads that the last token ended."""
        reads, ended = self.drop_reads(), []
        for read in reads:
            read.at = max(read.at, len(self.tokens) - 1)  # no earlier token passed even the lowest bar
            if read.scan():
                ended.append(read)
            else:
                self.wait(read)
        return ended

    def drop_reads(self) -> list[Read]:
        """Remove and return all the reads."""
        reads = self.reads
        self.reads, self._stops, self._end = [], {}, inf
        for signal in self._signals.values():
            signal.above = signal.reach = inf
        return reads

"""One branch of a trace tree, and the reads that wait on it."""

from array import array
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, repeat
from math import inf
from operator import add
from typing import Literal, get_args

from acts_ray.engines.base import CONFIDENCE, Reply
from acts_ray.formats.sampling import Sampling

SideKind = Literal["boundary", "critique", "probe", "trial", "verify"]  # these branches are no part of a trace
QUESTIONS = ("boundary", "critique", "probe", "verify")  # these watch the choices of a question
Kind = Literal["prompt", "start", "inject", "sample", "answer", SideKind]
SIDE_KINDS = frozenset(get_args(SideKind))

_ROUNDING = 1 - 1e-6  # a bar is lowered by more than float32 can raise a signal


class Signal:
    """The summed probability of some watched tokens at each position of a branch, and its running total.

    It is worked out for many tokens at once, when somebody looks.
    """

    __slots__ = ("columns", "sums", "values")

    def __init__(self, columns: tuple[int, ...]) -> None:
        self.columns = columns
        self.values = array("f")  # rounded as in Parquet, so a stored trace gives the same decisions
        self.sums = array("d", [0.0])  # sums[i] covers the first i values

    def catch_up(self, branch: "Branch") -> None:
        done, width = len(self.values), len(branch.watch)
        if len(self.columns) == 1:
            new = branch.watched[done * width + self.columns[0] :: width]
        else:
            summed: Iterable[float] = repeat(0.0, len(branch.tokens) - done)
            for column in self.columns:
                summed = map(add, summed, branch.watched[done * width + column :: width])
            new = array("f", summed)
        self.values.extend(new)
        self.sums.extend(accumulate(new, initial=self.sums.pop()))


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
        if len(values) < len(tokens):
            self.signal.catch_up(self.branch)
        stop, above, reach, stops, halts = min(self.end, len(tokens)), self.above, self.reach, self.stops, self.halts
        for i in range(self.at, stop):
            if values[i] > above or sums[i + 1] >= reach or stops[tokens[i]] or (halts and halts(self.branch, i)):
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
        self.has_confidence = watch[-1] == CONFIDENCE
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
        # The lowest bar of each kind among the reads.
        self._stops: list[Mapping[int, bool]] = []
        self._end = self._above_bar = self._slack = inf  # the last is what a sum may still gain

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
        if len(signal.values) < len(self.tokens):
            signal.catch_up(self)
        return signal

    def confidences(self, length: int) -> list[float]:
        """Those of the sampled tokens in `context(length)`."""
        pieces, branch = [], self
        while branch.parent:
            if branch.has_confidence:  # a trial's are not recorded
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
        if (end := 0 if read.halts else read.end) < self._end:
            self._end = end
        for stops in self._stops:
            if stops is read.stops:
                break
        else:
            self._stops.append(read.stops)
        if read.above < inf:
            self._above_bar = min(self._above_bar, read.above * _ROUNDING)
        if read.reach < inf:
            self._slack = min(self._slack, read.reach * _ROUNDING - self.signal(read.signal.columns).sums[-1])

    def append(self, token: int, logprob: float, watched: list[float]) -> bool:
        """Add a decoded token, and say whether it may end a wait. No signal exceeds all watched tokens together."""
        self.tokens.append(token)
        self.logprobs.append(logprob)
        self.watched.fromlist(watched)
        most = sum(watched[:-1] if self.has_confidence else watched)
        self._slack -= most
        if most >= self._above_bar or self._slack <= 0 or len(self.tokens) >= self._end:
            return True
        for stops in self._stops:  # noqa: SIM110 (a generator would double the cost of a token)
            if stops[token]:
                return True
        return False

    def wake(self) -> list[Read]:
        """Remove and return the reads that the last token ended."""
        reads, ended, last = self.drop_reads(), [], len(self.tokens) - 1
        for read in reads:
            if read.at < last:  # no earlier token passed even the lowest bar
                read.at = last
            if read.scan():
                ended.append(read)
            else:
                self.wait(read)
        return ended

    def drop_reads(self) -> list[Read]:
        """Remove and return all the reads."""
        reads, self.reads, self._stops = self.reads, [], []
        self._end = self._above_bar = self._slack = inf
        return reads

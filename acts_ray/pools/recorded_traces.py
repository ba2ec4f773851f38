"""The traces of a vote, drawn from a pool. Its loops are tight, since a sweep replays millions of traces."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple, NoReturn

from acts_ray.decoding.outcome import Candidate, StopReason, Usage
from acts_ray.decoding.pace import Floor
from acts_ray.decoding.traces import Trace, Traces, positive
from acts_ray.formats.trials import NO_ANSWER, Trial, in_reply
from acts_ray.pools.recorded_cursor import Course
from acts_ray.pools.trace_pool import Lacking

Answered = tuple[Candidate | None, int | None]  # a reply, and the number of its answer


class Ending(NamedTuple):
    """How a trace ends under a budget and a stopping policy."""

    course: Course
    thinking: int  # the position from which it is done
    tokens: int  # that it has cost by then
    reason: StopReason
    was_cut: bool  # by the budget
    final: Answered
    probes: Mapping[int, Answered]  # by position


class RecordedTrace(Trace):
    __slots__ = ("ending",)

    def __init__(self, ending: Ending) -> None:
        self.ending, self.tokens, self.done, self.dropped, self.answer, self.candidate = (
            ending,
            0,
            False,
            False,
            None,
            None,
        )

    def confidence(self, window: int) -> float:
        _no_confidence()

    async def trial(self) -> Trial:
        self._need_running()
        _probe([self])
        return Trial(in_reply(self.candidate.text), nan) if self.candidate else NO_ANSWER


class RecordedTraces(Traces):
    def __init__(self, endings: Sequence[Ending], *, pick: str | None, most: int) -> None:
        """`endings` are in the order of the draws."""
        super().__init__(pick=pick, most=most)
        self._endings, self._steps, self._has_moved = endings, 0, False
        self._all: list[RecordedTrace] = []
        self._unfinished: list[RecordedTrace] = []  # those of them that may be running

    def usage(self) -> Usage:
        """A pool does not tell thinking from answers, and its probes are free."""
        lengths = [trace.tokens for trace in self._all if trace.tokens or trace.done]
        return Usage(think_tokens=sum(lengths), sampled_tokens=sum(lengths), calls=len(lengths), steps=self._steps)

    async def first(self, m: int) -> list[Trace]:
        kept = (trace for trace in self._all if not trace.dropped and not trace.ending.was_cut)
        winners = sorted(kept, key=lambda trace: trace.ending.tokens)[: positive(m, "m")]
        running, line = self._running(), winners[-1].ending.tokens if len(winners) == m else None
        before = [trace.tokens for trace in running]
        for trace in running:
            reached = trace.ending.tokens if line is None else min(line, trace.ending.tokens)
            if reached > trace.tokens:
                trace.tokens, trace.candidate, trace.answer = reached, None, None
        self._finish(winners)
        self._steps += max((trace.tokens - start for trace, start in zip(running, before, strict=True)), default=0)
        return [*winners]

    async def probe(self) -> None:
        _probe(self._running())

    def _draw(self, numbers: range) -> list[Trace]:
        if numbers.stop > len(self._endings):
            raise Lacking(f"it draws {numbers.stop:,} traces, and the pool has {len(self._endings):,} of this instance")
        new = list(map(RecordedTrace, self._endings[numbers.start : numbers.stop]))
        self._all += new
        self._unfinished += new
        return [*new]

    async def _advance(self, tokens: int | None, floor: Floor | None) -> None:
        if floor:
            _no_confidence()
        ended, longest = self._running(), 0
        if tokens:
            running, ended = ended, []
            for trace in running:
                if (position := trace.tokens + tokens) < trace.ending.thinking:
                    trace.tokens, trace.candidate, trace.answer, longest = position, None, None, tokens
                else:
                    ended.append(trace)
        self._steps += max(longest, self._finish(ended))

    def _finish(self, traces: Sequence[RecordedTrace]) -> int:
        """Give the most tokens that this took any of them."""
        longest = 0
        for trace in traces:
            _, _, tokens, reason, _, (trace.candidate, trace.answer), _ = trace.ending
            if tokens - trace.tokens > longest:
                longest = tokens - trace.tokens
            trace.tokens, trace.done = tokens, True
            if reason == "policy":
                self._was_stopped = True
        return longest

    def _running(self) -> list[RecordedTrace]:
        self._unfinished = [trace for trace in self._unfinished if not trace.done and not trace.dropped]
        self._has_moved = self._has_moved or bool(self._unfinished)
        return self._unfinished

    def _has_begun(self) -> bool:
        return self._has_moved

    def _no_answer(self) -> Candidate:
        return self._endings[0].course.candidate("", 0)


def _probe(traces: Sequence[RecordedTrace]) -> None:
    try:
        for trace in traces:
            trace.candidate, trace.answer = trace.ending.probes[trace.tokens]
    except KeyError:
        if trace.tokens < trace.ending.thinking:
            trace.ending.course.probe(trace.tokens)  # it says what the pool lacks
        raise Lacking(
            f"it makes a trial after {trace.tokens:,} tokens, which the pool or its `bound` rules out"
        ) from None


def _no_confidence() -> NoReturn:
    raise Lacking("it needs the confidence of each token, and a pool has none")

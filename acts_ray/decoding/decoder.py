"""The loop that turns units into results: admit, run the methods, step the engine."""

import re
import traceback
from collections import deque
from collections.abc import Iterable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from itertools import count
from time import monotonic_ns, perf_counter
from typing import Any

from acts_ray.decoding.admission import Claim, Forecast
from acts_ray.decoding.attempt import Attempt, Call, Strand
from acts_ray.decoding.branch import Branch, Read, Segment
from acts_ray.decoding.calls import run_call
from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.engine import Engine, Request
from acts_ray.decoding.prefixes import SeenPrefixes
from acts_ray.decoding.tree import Tree
from acts_ray.errors import ActsError, describe

IDLE = -1


@dataclass(eq=False)
class Unit:
    """One prompt and seed, with every call that shares them."""

    key: str
    prompt: Sequence[int]
    calls: Sequence[Call]
    stop: re.Pattern[str] | None = None  # ends an answer; the text is cut where its last group starts
    stored: Sequence[Mapping[str, Any]] = ()
    note: Any = None  # the caller's own
    claim: Claim | None = field(default=None, init=False)


@dataclass(eq=False)
class Decoding:
    """A unit that has been admitted. Once the decoder returns it, every attempt has an outcome or an error."""

    unit: Unit
    tree: Tree
    claim: Claim
    started: float
    attempts: list[Attempt] = field(default_factory=list)
    unfinished: int = 0
    decoded: int = 0
    seconds: float = 0.0
    live: dict[Branch, None] = field(default_factory=dict)  # branches with an open request


class Decoder:
    """`marker[0]` is the tag of the call that is running, or IDLE, and `marker[1]` is when it was resumed."""

    def __init__(
        self, engine: Engine, dialect: Dialect, context: int, *, alone: bool = False, marker: Any = None
    ) -> None:
        self.engine, self.dialect, self.context, self.alone = engine, dialect, context, alone
        self.marker: MutableSequence[int] = [IDLE, 0] if marker is None else marker
        self.queue: deque[Unit] = deque()
        self.running: dict[Decoding, None] = {}
        self.decoded = 0
        self._ready: deque[Strand] = deque()
        self._changed: dict[Branch, Decoding] = {}
        self._requests: dict[int, tuple[Branch, Decoding, int]] = {}
        self._request_ids = count()
        self._finished: list[Decoding] = []
        self._prefixes = SeenPrefixes(engine.block_size)
        self._forecast = Forecast()

    def run(self, units: Iterable[Unit]) -> list[Decoding]:
        self.queue.extend(units)
        finished = []
        while self.queue or self.running:
            finished += self.step()
        return finished

    def step(self) -> list[Decoding]:
        """One engine step. Returns the units that it finished."""
        self._admit()
        if self._requests:
            self._decode()
            self._settle()
        finished, self._finished = self._finished, []
        return finished

    def _admit(self) -> None:
        """New units only fill what the running ones leave, so a fork never queues behind them or loses its prefix."""
        if not self.queue or len(self._requests) >= self.engine.max_batch:
            return
        held = self._forecast.tokens((running.claim, running.decoded) for running in self.running)
        for _ in range(min(len(self.queue), self.engine.max_batch - len(self._requests))):
            claim = self._claim(self.queue[0])
            held += self._forecast.tokens([(claim, 0)])
            if self.running and (self.alone or held > self.engine.capacity):
                break
            if self.alone:
                self.engine.forget()
                self._prefixes.forget()
            self._start(self.queue.popleft(), claim)
            self._settle()

    def _claim(self, unit: Unit) -> Claim:
        if unit.claim is None:  # a unit may wait at the head of the queue for many steps
            budget = max(call.think * self.dialect.profile.thinks + call.answer for call in unit.calls)
            stored = sum(len(segment["tokens"]) for segment in unit.stored)
            unit.claim = Claim(len(unit.prompt) + min(stored, budget), budget)
        return unit.claim

    def _start(self, unit: Unit, claim: Claim) -> None:
        decoding = Decoding(unit, Tree(unit.key, unit.prompt, self.dialect, unit.stored), claim, perf_counter())
        decoding.unfinished = len(unit.calls)
        self.running[decoding] = None
        for call in unit.calls:
            attempt = Attempt(call, self._ready.append, decoding)
            decoding.attempts.append(attempt)
            attempt.spawn(run_call(decoding.tree, attempt, self.context, unit.stop))

    def _decode(self) -> None:
        tokens, eos = self.engine.step(), self.dialect.eos
        self.decoded += len(tokens)
        for request_id, token, logprob, watched in tokens:
            branch, decoding, end = self._requests[request_id]
            decoding.decoded += 1
            if branch.append(token, logprob, watched):
                self._ready.extend(read.strand for read in branch.wake())
                self._changed[branch] = decoding
            if len(branch.tokens) == end or token in eos:
                self._close(branch, decoding)
                self._changed[branch] = decoding  # a read that came later may want more

    def _settle(self) -> None:
        """Run the methods until all wait, then have the engine decode just the branches that they wait on."""
        while self._ready:
            self._resume(self._ready.popleft())
        for branch, decoding in self._changed.items():
            if branch.reads and not branch.open:
                self._open(branch, decoding)
            elif branch.open and not branch.reads:
                self._abort(branch, decoding)
        self._changed.clear()

    def _resume(self, strand: Strand) -> None:
        attempt = strand.attempt
        if attempt.error is not None:
            strand.coroutine.close()
            return
        attempt.clock = strand.clock
        self.marker[1] = monotonic_ns()
        self.marker[0] = attempt.call.tag
        try:
            awaited = strand.coroutine.send(None)
            if isinstance(awaited, Read):
                awaited.strand = strand
                awaited.branch.wait(awaited)
                self._changed[awaited.branch] = attempt.owner
            elif isinstance(awaited, Strand):
                awaited.joined_by.append(strand)
            else:
                raise ActsError("a method can await only its cursor")
        except StopIteration as end:
            strand.done, strand.result = True, end.value
            self._ready.extend(strand.joined_by)
            attempt.bill.steps = max(attempt.bill.steps, attempt.clock)
            attempt.strands -= 1
            if not attempt.strands:
                self._end(attempt)
        except (Exception, SystemExit) as error:
            attempt.error, attempt.outcome = _explain(error, attempt.call), None
            self._end(attempt)
        finally:
            self.marker[0] = IDLE
        strand.clock = attempt.clock

    def _end(self, attempt: Attempt) -> None:
        decoding = attempt.owner
        decoding.unfinished -= 1
        if decoding.unfinished:
            return
        # Only a method that failed can have left forks waiting.
        for branch in [*decoding.live, *(branch for branch, owner in self._changed.items() if owner is decoding)]:
            branch.reads.clear()
            self._changed[branch] = decoding
        decoding.seconds = perf_counter() - decoding.started
        self._forecast.record(decoding.claim, decoding.decoded)
        del self.running[decoding]
        self._finished.append(decoding)

    def _open(self, branch: Branch, decoding: Decoding) -> None:
        start, end = len(branch.tokens), max(read.end for read in branch.reads)
        branch.open = segment = Segment(next(self._request_ids), start, end, branch.base + start)
        if segment.submitted == len(decoding.unit.prompt):
            segment.cacheable = self._prefixes.add(decoding.unit.prompt)
        self._requests[segment.request_id] = branch, decoding, end
        decoding.live[branch] = None
        request = Request(
            id=segment.request_id,
            tokens=branch.context(start),
            prompt_length=len(decoding.unit.prompt),
            seed=int(branch.id[:15], 16),
            position=start,
            max_tokens=end - start,
            sampling=branch.sampling,
            watch=branch.watch,
            stop=self.dialect.eos,
        )
        self.engine.add(request)

    def _abort(self, branch: Branch, decoding: Decoding) -> None:
        assert branch.open
        self.engine.abort(branch.open.request_id)
        self._close(branch, decoding)

    def _close(self, branch: Branch, decoding: Decoding) -> None:
        segment, branch.open = branch.open, None
        assert segment
        del self._requests[segment.request_id], decoding.live[branch]
        segment.end, segment.cached = len(branch.tokens), self.engine.cached.pop(segment.request_id, 0)
        if segment.end > segment.start:
            segment.pieces = self.dialect.pieces(branch.tokens[segment.start : segment.end])
            branch.segments.append(segment)


def _explain(error: BaseException, call: Call) -> str:
    """The error, with the line of the method's own file that it came through."""
    file = call.method.__code__.co_filename
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    cause = str(error) if isinstance(error, ActsError) else describe(error)
    return f"{call.method.__name__}, line {lines[-1]}: {cause}" if lines else f"{call.method.__name__}: {cause}"

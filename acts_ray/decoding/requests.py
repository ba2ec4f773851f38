"""Keeps an engine decoding just the branches that some method waits on."""

from heapq import nsmallest
from itertools import count
from math import sqrt
from typing import NamedTuple

from acts_ray.decoding.branch import QUESTIONS, SIDE_KINDS, Branch, Read, Segment
from acts_ray.decoding.prefixes import SeenPrefixes
from acts_ray.decoding.tree_job import TreeRun
from acts_ray.engines.base import Chunk, Engine, Request
from acts_ray.formats.chat_format import ChatFormat

_MEMORY = 64  # steps


class Arrivals(NamedTuple):
    """The waits that a step has ended."""

    served: list[Read]
    failed: list[tuple[Read, str]]  # each with the engine's error


class Requests:
    """The engine never has more than its batch. Other branches wait here, and those of the oldest tree go first."""

    def __init__(self, engine: Engine, chat_format: ChatFormat) -> None:
        self.decoded = 0
        self._engine, self._format = engine, chat_format
        self._open: dict[int, tuple[Branch, TreeRun]] = {}
        self._queued: dict[Branch, TreeRun] = {}
        self._changed: dict[Branch, TreeRun] = {}
        self._sides: dict[Branch, set[Branch]] = {}  # the side branches of those that are being probed
        self._ahead: dict[Branch, TreeRun] = {}  # they have a request only because they are being probed
        self._usual_probes = 0.0  # a running mean of the branches that wait only for a probe
        self._ids = count()
        self._prefixes = SeenPrefixes(engine.capabilities.cache_block)

    def __len__(self) -> int:
        return len(self._open) + len(self._queued)

    @property
    def has_room(self) -> bool:
        """Whether a new tree would leave places for about as many probes as there tend to be."""
        kept = max(len(self._ahead), round(self._usual_probes + 1.5 * sqrt(self._usual_probes)))
        return len(self) - len(self._ahead) + kept < self._engine.max_batch

    def want(self, read: Read, owner: TreeRun) -> None:
        read.branch.wait(read)
        owner.live[read.branch] = None
        self._changed[read.branch] = owner

    def withdraw(self, read: Read, owner: TreeRun) -> None:
        for other in read.branch.drop_reads():
            if other is not read:
                read.branch.wait(other)
        self._changed[read.branch] = owner

    def drop(self, owner: TreeRun) -> list[Read]:
        """End all the waits on a tree, and return them."""
        self._changed |= dict.fromkeys(owner.live, owner)
        return [read for branch in owner.live for read in branch.drop_reads()]

    def split(self, owner: TreeRun) -> None:
        """End a tree's open segments where they are, so that they can be stored. Their requests go on."""
        for branch in owner.live:
            if (segment := branch.open) and (reached := len(branch.tokens)) > segment.start:
                branch.open = Segment(
                    request=segment.request, start=reached, end=segment.end, submitted=0, continues=True
                )
                self._end(branch, segment, goes_on=True)

    def forget(self) -> None:
        self._engine.forget()
        self._prefixes.forget()

    def update(self) -> None:
        """Abort the requests that no read waits on, and open those that are lacking.

        A branch goes on while it is probed, if the batch has room for both. Most probes end in no stop, and to submit
        it again would cost a step and a prefill.
        """
        changed, self._changed = self._changed, {}
        for side, owner in [each for each in changed.items() if each[0].kind in SIDE_KINDS]:
            assert side.parent
            changed[side.parent] = owner
            if side.reads:
                self._sides.setdefault(side.parent, set()).add(side)
        for branch, owner in changed.items():
            self._ahead.pop(branch, None)
            if not (is_probed := self._is_probed(branch)):
                self._sides.pop(branch, None)
            if branch.reads:
                if not branch.open:
                    self._queued[branch] = owner
            elif branch.open and is_probed:
                self._ahead[branch] = owner
            else:
                self._abort(branch, owner)
        if self._queued:
            while self._ahead and len(self) > self._engine.max_batch:
                self._abort(*self._ahead.popitem())
            if free := self._engine.max_batch - len(self._open):
                for branch, _ in nsmallest(free, self._queued.items(), key=lambda entry: entry[1].number):
                    self._add(branch, self._queued.pop(branch))

    def step(self, timeout: float) -> Arrivals:
        arrivals = Arrivals([], [])
        self._usual_probes += (sum(not branch.reads for branch in self._sides) - self._usual_probes) / _MEMORY
        for chunk in self._engine.step(timeout):
            if (entry := self._open.get(chunk.request)) is None:  # it was aborted, and this was already on its way
                continue
            (branch, owner), (_, tokens, logprobs, watched, finish, _, cached, reply) = entry, chunk
            assert branch.open
            if cached and not branch.open.continues:
                branch.open.cached = cached
            if reply:
                branch.reply, branch.open.submitted = reply, reply.context
            index = 0
            for token in tokens:  # zip would take a fifth of a token's time
                if branch.append(token, logprobs[index], watched[index]):
                    arrivals.served.extend(branch.wake())
                    self._changed[branch] = owner
                index += 1
            self.decoded += index
            owner.decoded += index
            if finish:
                if error := _error(chunk, gave_tokens=branch.open.continues or len(branch.tokens) > branch.open.start):
                    owner.failed_requests += 1
                    arrivals.failed.extend((read, error) for read in branch.drop_reads())
                self._close(branch)
                self._changed[branch] = owner  # a read may want more than this request gave
        return arrivals

    def _is_probed(self, branch: Branch) -> bool:
        return any(side.reads for side in self._sides.get(branch, ()))

    def _abort(self, branch: Branch, owner: TreeRun) -> None:
        if branch.open:
            self._engine.abort(branch.open.request)
            self._close(branch)
        self._queued.pop(branch, None)
        owner.live.pop(branch, None)

    def _add(self, branch: Branch, owner: TreeRun) -> None:
        start, end, prompt = len(branch.tokens), max(read.end for read in branch.reads), owner.job.prompt
        branch.open = segment = Segment(request=next(self._ids), start=start, end=end, submitted=branch.base + start)
        if segment.submitted == len(prompt):
            segment.cacheable = self._prefixes.add(prompt)
        self._open[segment.request] = branch, owner
        request = Request(
            id=segment.request,
            tokens=branch.context(start),
            prompt_length=len(prompt),
            seed=int(branch.id[:15], 16),
            position=start,
            max_tokens=end - start,
            sampling=branch.sampling,
            watch=branch.watch[:-1] if branch.has_confidence else branch.watch,
            confidence=branch.has_confidence,
            stop=self._format.eos,
            crib=owner.job.crib,
            tree=owner.number,
            is_question=branch.kind in QUESTIONS,
        )
        self._engine.add(request)

    def _close(self, branch: Branch) -> None:
        segment, branch.open = branch.open, None
        assert segment
        del self._open[segment.request]
        if len(branch.tokens) > segment.start:
            self._end(branch, segment, goes_on=False)

    def _end(self, branch: Branch, segment: Segment, *, goes_on: bool) -> None:
        segment.end = len(branch.tokens)
        if branch.reply:
            segment.pieces = branch.reply.pieces[segment.start : segment.end]
        else:
            segment.pieces = self._format.stretch(branch.tokens, segment.start, segment.end, goes_on=goes_on)
        branch.segments.append(segment)


def _error(last: Chunk, *, gave_tokens: bool) -> str | None:
    """Why a request that has ended counts as failed, if it does."""
    if last.finish == "error":
        return last.error or "it gave no reason"
    return None if gave_tokens else f"it ended with {last.finish!r} before any token"  # and so would the next

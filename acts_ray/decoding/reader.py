"""Reads along a trace tree, and pays for what it reads. Cursors, forks and lanes each move one."""

from collections.abc import Generator, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import NamedTuple

from acts_ray.decoding.branch import Read
from acts_ray.decoding.outcome import Candidate, EventKind, Limit, StopReason
from acts_ray.decoding.pace import Pace
from acts_ray.decoding.phase import Phase, Thought, answer_phase, thinking_phase
from acts_ray.decoding.place import Place
from acts_ray.decoding.policy_run import PolicyRun, Routine
from acts_ray.decoding.purse import Purse
from acts_ray.formats.ends import Doubt, End


class Fork(NamedTuple):
    position: int
    number: int  # among the answers at that position
    routine: Routine


class Pause(NamedTuple):
    """A wait for the voting method whose trace this reader is on."""

    reader: "Reader"

    def __await__(self) -> Generator["Pause", None, None]:
        yield self


@dataclass(slots=True, eq=False)
class Bookmarks:
    """What the copies of one reader know of each other."""

    forks: dict[Hashable, Routine] = field(default_factory=dict)  # the latest that was started at each point
    # When one of them has spent `budget.total`, these give the others their answer.
    last_answer: Candidate | None = None
    longest_answer: "Reader | None" = None


class Reader:
    """`until` pauses before a token. That token is pending: the next `until` accepts it, and other text replaces it."""

    phase: Phase
    position: int  # the tokens accepted in this phase
    signal: float  # at the pending token
    total: float  # the sum of this phase's signals, that one included
    cut: Limit | None  # the limit that has ended this phase before its cap
    pending: bool
    end: End | None  # the stop attempt that starts at the pending token
    drawn: int  # the answers that were forked at this very point

    def __init__(self, run: PolicyRun, purse: Purse) -> None:
        self.run, self.purse, self.bookmarks = run, purse, Bookmarks()
        self.chat_format = run.chat_format
        self.place = start = Place(run.tree.root, due="start")
        self.forks: tuple[Fork, ...] = ()  # on the way here
        self.steered = True  # false while a reply merely runs to its end, or is one of many
        self.pace: Pace | None = None  # on a trace of a vote
        profile = self.chat_format.profile
        self.begin(thinking_phase(run, start) if profile.thinks else answer_phase(run, start, Thought(cue=profile.cue)))

    @property
    def stopping(self) -> bool:
        return self.end is not None

    @property
    def budget(self) -> int:
        """The most that `position` can reach."""
        if self.run.call.total is None:
            return self.phase.cap
        spare = self.purse.left - (self.owed if self.phase.thinking else 0)
        return min(self.phase.cap, self.position + max(0, spare))

    @property
    def owed(self) -> int:
        """The most that it takes to finish an answer from here. Nothing else may spend it."""
        if self.phase.thinking:
            return self.chat_format.longest_closing + self.run.call.answer
        return 0 if self.stopping else self.phase.cap - self.position

    @property
    def limit(self) -> Limit:
        return self.cut or self.phase.limit

    @property
    def stop_reason(self) -> StopReason:
        """Who would be ending this phase, if it ended here."""
        if self.stopping:
            return "model"
        return self.limit if self.cut or self.position >= self.phase.cap else "policy"

    @property
    def mean_logprob(self) -> float:
        """The mean over the sampled tokens so far, with a pending stop attempt."""
        place = self.place.ahead(1) if self.stopping else self.place
        return place.logprob / max(1, place.sampled)

    def copy(self) -> "Reader":
        return copy(self)

    def begin(self, phase: Phase) -> None:
        self.phase, self.cut = phase, None
        self.position, self.signal, self.total = 0, 0.0, 0.0
        self._leave_point()

    def note(self, kind: EventKind, value: float | None = None) -> None:
        """The traces of a vote record no events, since those of many would not make one trace."""
        if not self.pace:
            thought = self.phase.thought
            self.run.note(thought.tokens + thought.closing + self.position, kind, value)

    async def until(
        self,
        spike: float = inf,
        total: float = inf,
        position: int | None = None,
        marks: Mapping[int, bool] | None = None,
    ) -> bool:
        """Read up to a stop attempt, a bar or a token in `marks`, and say whether the budget lasted until then."""
        if self.purse.loans:  # room for the rest of the thinking, its answer and one more fork
            await self.purse.raise_to(self.phase.cap - self.position + 2 * self.owed)
        if self.stopping and not self.phase.thinking:
            return False
        while self.pace and self.pending and self.pace.holds(self.position, self.place):
            await Pause(self)
        if self.stopping:
            self.inject(self.chat_format.profile.wait)
        elif self.pending and self.position < self.budget:
            self.accept(1)
        stops = self.phase.matcher.may_end if marks is None else marks
        while self.position < self.budget and not self.cut:
            if not await self._read(spike, total, position, stops):
                break
            if self.stopping or self.signal > spike:
                if self.steered:
                    self.place.branch.spikes.add(self.place.offset)
                    self.note("attempt" if self.stopping else "spike", self.signal)
                return True
            if self.has_passed(spike, total, position) or (marks is not None and marks[self.place.next_token]):
                return True
            while self.pace and self.pace.holds(self.position, self.place):
                await Pause(self)
            if self.position < self.budget:  # a trial may have spent the rest meanwhile
                self.accept(1)  # a false alarm, such as a colon that completed no stop pattern
        if self.budget < self.phase.cap:
            self._run_out()
        return False

    def has_passed(self, spike: float, total: float, position: int | None) -> bool:
        return self.signal > spike or self.total >= total or (position is not None and self.position >= position)

    def accept(self, count: int) -> None:
        """Keep the next tokens of the branch."""
        start = self.place
        unpaid = self.run.ledger.unpaid((start.branch, "kept"), start.offset, start.offset + count)
        self.place = start.ahead(count)
        self._move(count)
        if self.phase.thinking:
            self.purse.pay(think=unpaid)
        else:
            self.purse.pay(answer=unpaid)
            if self.steered and self.position >= (self.bookmarks.longest_answer or self).position:
                self.bookmarks.longest_answer = self
        self._leave_point()

    def inject(self, text: str) -> None:
        """Write this in place of the pending token, or end the thinking if it does not fit."""
        tokens = self.chat_format.encode(self.end.lead + text if self.end else text)
        self._leave_point()
        if self.position + len(tokens) > self.budget:
            self._run_out()
            return
        self.note("inject")
        self.place = self.place.followed_by(tokens, "inject")
        self._move(len(tokens))
        if self.run.ledger.is_first("inject", self.place.point):
            self.purse.pay(think=len(tokens))

    async def _read(self, spike: float, total: float, position: int | None, stops: Mapping[int, bool]) -> bool:
        """Accept tokens up to one that may matter, which becomes pending. Say whether the budget held one."""
        if self.place.due:
            self._enter_child()
        branch, start = self.place.branch, self.place.offset
        signal = branch.signal(self.phase.columns)
        end = start + self.budget - self.position
        carried, pace, read = self.total - signal.sums[start], self.pace, None
        while read is None or read.is_interrupted:  # it is interrupted when its horizon comes nearer
            limit = pace.limit(position) if pace else position
            wanted = end if limit is None else min(end, start + max(0, limit - self.position))
            read = Read(
                branch=branch,
                at=start,
                end=min(end, wanted + 1),
                stops=stops,
                signal=signal,
                above=spike,
                reach=total - carried,
                halts=pace.floor.halts if pace and pace.floor else None,
                may_interrupt=True,
            )
            found = min(await read, wanted)
        seen = min(found + 1, end)
        self.run.count_sampled(self.run.ledger.unpaid((branch, "sampled"), start, seen))
        self.total = carried + signal.sums[seen]
        self.accept(found - start)
        if found == end:
            return False
        self.signal, self.pending = signal.values[found], True
        if self.phase.matcher.may_end[token := branch.tokens[found]]:
            self.end = await self._match_end()
            if not self.end and self.phase.thinking and token in self.chat_format.control:
                # It only began like the marker, as an HTML tag does, so its probability was no wish to stop.
                self.total, self.signal = self.total - self.signal, 0.0
        return True

    async def _match_end(self) -> End | None:
        """Read ahead of the pending token for as long as it may be the start of a marker."""
        branch, start, matcher = self.place.branch, self.place.offset, self.phase.matcher
        seen, behind = start + 1, partial(branch.last, start)
        while (end := matcher.match(branch.tokens[start:seen], behind, self.position)) is Doubt.READ_ON:
            signal = branch.signal(self.phase.columns)
            await Read(branch=branch, at=seen, end=seen + 1, stops=matcher.may_end, signal=signal)
            seen += 1
            self.run.count_sampled(self.run.ledger.unpaid((branch, "sampled"), start, seen))
        return end

    def _enter_child(self) -> None:
        run, place = self.run, self.place
        assert place.due
        child = run.tree.branch(
            parent=place.branch,
            offset=place.offset,
            injected=place.injected,
            sampling=run.call.sampling,
            sample=place.sample,
            kind=place.due,
            budget=run.call.answer,
        )
        self.place = Place(child, logprob=place.logprob, sampled=place.sampled)
        if run.ledger.is_first(child):
            run.count_call(child.base, written=len(child.injected))

    def _move(self, count: int) -> None:
        self.position += count
        if (pace := self.pace) and not pace.has_thought:
            pace.length = max(pace.length, self.position)

    def _leave_point(self) -> None:
        self.pending, self.end, self.drawn = False, None, 0

    def _run_out(self) -> None:
        self.cut = "budget" if self.budget < self.phase.cap else self.limit

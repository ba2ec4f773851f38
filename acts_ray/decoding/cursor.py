"""What a method is given: its place in the trace tree, and all that it can do there."""

from collections.abc import Sequence
from math import ceil, inf
from typing import get_args

from acts_ray.decoding.answers import LIMITS, fork_answer, own_answer
from acts_ray.decoding.landmark_events import until_landmark
from acts_ray.decoding.outcome import Candidate, Outcome, Rating
from acts_ray.decoding.policy_run import Routine
from acts_ray.decoding.reader import Fork, Reader
from acts_ray.decoding.side_branch import SideBranch
from acts_ray.formats.chat_format import CRITIQUE
from acts_ray.formats.landmarks import Landmark, SignalName
from acts_ray.formats.trials import Trial
from acts_ray.support.errors import ActsError, InputError


class Cursor:
    """Reads the thinking, or the answer where the model does not think or the method watches end-of-sequence.

    `until` pauses before a token. That token is pending: `inject` or `answer` replaces it, and the next `until`
    accepts it. At the end of a paragraph none is pending, so whatever is written there follows the blank line.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    @property
    def position(self) -> int:
        """The number of tokens that have been accepted."""
        return self._reader.position

    @property
    def budget(self) -> int:
        """The most that `position` can reach. Under `budget.total` it falls as questions and forks are paid for."""
        return self._reader.budget

    @property
    def signal(self) -> float:
        """The signal at the pending token."""
        return self._reader.signal

    @property
    def total(self) -> float:
        """The sum of all signals so far, the pending token's included."""
        return self._reader.total

    @property
    def stopping(self) -> bool:
        """Whether the pending token is a stop attempt."""
        return self._reader.stopping

    @property
    def text(self) -> str:
        """What has been accepted so far."""
        return self._reader.chat_format.decode(self._reader.place.last(self.position))

    def copy(self) -> "Cursor":
        """A bookmark to answer from later. Whatever any copy decodes is charged to the method, once."""
        return Cursor(self._reader.copy())

    async def until(
        self,
        *,
        spike: float = inf,
        total: float = inf,
        position: int | None = None,
        signal: SignalName = "control",
        every: Landmark | None = None,
    ) -> bool:
        """Decode up to the next event, and say whether there was one before the budget was spent.

        Events: a stop attempt, `signal` above `spike`, its sum reaching `total`, `position`, and `every` landmark.
        A pending stop attempt is first replaced by `Wait`. In the answer it stands, and there are no more events.
        """
        # A value of the wrong type must fail here, in the method, and not later in the loop that all methods share.
        spike, total, position = float(spike), float(total), None if position is None else ceil(position)
        if signal == "control" and every is None:
            return await self._reader.until(spike, total, position)
        if signal not in get_args(SignalName) or every not in (None, *get_args(Landmark)):
            raise ActsError(f"until() knows the signals {get_args(SignalName)} and the landmarks {get_args(Landmark)}")
        self._need_thinking(f"until(every={every!r})" if every else f"until(signal={signal!r})")
        boundary = signal == "boundary"
        if boundary and (fault := self._reader.chat_format.boundary_fault):
            raise ActsError(f"the boundary signal cannot work on this model: {fault}")
        return await until_landmark(
            self._reader, spike=spike, total=total, position=position, boundary=boundary, every=every
        )

    def inject(self, text: str | None = None) -> None:
        """Write `text`, by default the profile's `Wait`, in place of the pending token. It counts toward the budget."""
        self._need_thinking("inject()")
        text = self._reader.chat_format.profile.wait if text is None else text
        if not self._reader.chat_format.encode(text):
            raise ActsError("inject() needs some text")
        self._reader.inject(text)

    async def probe(self, text: str, choices: Sequence[str]) -> tuple[float, ...]:
        """The probability of each one-token choice after the trace so far and `text`. The trace is untouched."""
        self._reader.note("probe")
        return await SideBranch(self._reader).choose(text, choices, "probe")

    async def critique(self, question: str | None = None) -> Rating:
        """Ask the model to rate the trace so far from 1 to 5."""
        question = CRITIQUE if question is None else question
        rating = Rating(await SideBranch(self._reader).choose(question, "12345", "critique"))
        self._reader.note("critique", rating)
        return rating

    async def trial(self) -> Trial:
        """Ask for a short answer from the trace so far. The trace is untouched."""
        self._need_thinking("trial()")
        trial, _ = await SideBranch(self._reader).trial()
        self._reader.note("trial", trial.confidence)
        return trial

    def fork(self, answers: int = 1) -> None:
        """Start answers from here, and go on without waiting for them. `answer` puts them to a vote."""
        self._need_thinking("fork()")
        reader = self._reader
        if reader.pace:
            raise InputError("`each` must give one answer for each trace, so it cannot fork()")
        if not reader.run.call.may_vote:
            raise InputError("fork() compares answers, so it needs a `grader`")
        for _ in range(answers):
            if (routine := self._same_answer() or fork_answer(reader)) is None:
                break
            reader.forks += (Fork(reader.position, reader.drawn, routine),)
            reader.drawn += 1
        if reader.drawn:
            reader.note("fork")
            reader.run.usage.forks += 1

    async def answer(self, *, force: bool = True) -> Outcome:
        """Stop here and decode the answer. With `force` off, thinking that the budget cut short gets no answer."""
        reader = self._reader
        reason, phase = reader.stop_reason, reader.phase
        reader.note("stop")
        if not force and (phase.thought.cut or (phase.thinking and reason in LIMITS)):
            own = self._no_answer()
        else:
            own = await (self._same_answer() or own_answer(reader))
        reader.run.counts["answers"] += 1
        reader.run.counts["replies"] += reader.run.ledger.is_first("reply", own.branch_id, own.end)
        found = [(fork.position, fork.number, await fork.routine) for fork in reader.forks]
        found.append((reader.position, reader.drawn, own))
        # Of the answers at one position the first drawn goes last: it is the one that other methods give there.
        found.sort(key=lambda entry: (entry[0], -entry[1]))
        if reason == "model" and phase.thought.cut:
            reason = phase.thought.cut
        return Outcome([candidate for _, _, candidate in found], "vote" if reader.forks else "last", reason)

    def _same_answer(self) -> Routine | None:
        """Under greedy decoding, an answer already forked at this point: another could not differ."""
        is_greedy = not self._reader.run.call.sampling.temperature
        return self._reader.forks[-1].routine if self._reader.drawn and is_greedy else None

    def _no_answer(self) -> Candidate:
        phase, place = self._reader.phase, self._reader.place
        thought = self.position if phase.thinking else phase.thought.tokens
        return Candidate(
            text="",
            logprob=0.0,
            position=thought,
            truncated=True,
            branch_id=place.branch.id,
            end=place.offset,
            cut_off=True,
        )

    def _need_thinking(self, action: str) -> None:
        if not self._reader.phase.thinking:
            raise ActsError(f"{action} needs a thinking phase; use a profile such as `prompted`, without `watch: eos`")


def reader_of(cursor: Cursor) -> Reader:
    """A copy of the reader under a cursor, for the built-in methods that move several."""
    return cursor._reader.copy()

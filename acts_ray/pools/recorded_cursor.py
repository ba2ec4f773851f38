"""Lets a stopping policy read a recorded trace. All that it can learn is the trace's length, and its probes."""

from copy import copy
from math import ceil, inf, nan
from typing import NoReturn

from acts_ray.decoding.outcome import Candidate, Outcome, StopReason
from acts_ray.formats.trials import NO_ANSWER, Trial, in_reply
from acts_ray.pools.trace_pool import Lacking, Recording


class Course:
    """A recorded trace, as one of its pool's."""

    def __init__(self, number: int, recording: Recording, probe_every: int | None) -> None:
        self.recording, self.probe_every, self._id = recording, probe_every, str(number)
        # The position from which it is no longer running. Probes stop with the thinking, and its answer follows.
        self.thinking = min(recording.tokens, (len(recording.probes) + 1) * (probe_every or recording.tokens))

    def probe(self, position: int) -> str:
        """Give its answer at a position before the end of its thinking."""
        if not self.probe_every:
            raise Lacking("it needs an answer from the middle of a trace, and the pool has only final ones")
        if position % self.probe_every or not position:
            raise Lacking(
                f"it needs an answer after {position:,} tokens, and the pool has one every {self.probe_every:,}"
            )
        return self.recording.probes[position // self.probe_every - 1]

    def candidate(self, text: str, position: int, *, truncated: bool = False) -> Candidate:
        return Candidate(text, nan, position, truncated, self._id, position)


class RecordedCursor:
    """It has the interface of `Cursor`. `read` gets each position that it, or any copy, reaches."""

    def __init__(self, course: Course, budget: int) -> None:
        self._course, self._is_pending = course, False
        self.position, self.budget, self.read = 0, budget, [0]

    @property
    def stopping(self) -> bool:
        return self._is_pending and self.position >= self._course.thinking

    def copy(self) -> "RecordedCursor":
        return copy(self)

    async def until(
        self,
        *,
        spike: float = inf,
        total: float = inf,
        position: int | None = None,
        signal: str = "control",
        every: str | None = None,
    ) -> bool:
        if (spike, total, signal, every) != (inf, inf, "control", None):
            raise Lacking("it waits for a signal or a word, and a pool has neither")
        if self.stopping:
            raise Lacking("it makes the model think on past its end, and a pool has no such tokens")
        end = min(self._course.thinking, self.budget)
        self.position = min(end, end if position is None else max(ceil(position), self.position + self._is_pending))
        self._is_pending = self.position < self.budget or self.position == self._course.thinking
        self.read.append(self.position)
        return self._is_pending

    async def trial(self) -> Trial:
        """Its confidence was not recorded."""
        text = self._text()
        return Trial(in_reply(text), nan) if text else NO_ANSWER

    async def answer(self, *, force: bool = True) -> Outcome:
        reason: StopReason = "model" if self.stopping else "budget" if self.position >= self.budget else "policy"
        text = "" if reason == "budget" and not force else self._text()
        position = self._course.recording.tokens if self.stopping else self.position
        return Outcome([self._course.candidate(text, position, truncated=reason == "budget")], "last", reason)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("signal", "total", "text", "inject", "probe", "critique", "fork"):
            raise Lacking(f"it uses the cursor's `{name}`, and a pool has only lengths and answers")
        raise AttributeError(name)

    def _text(self) -> str:
        return self._course.recording.reply if self.stopping else self._course.probe(self.position)

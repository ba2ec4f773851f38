"""Several generations of one method, side by side: what search and rating methods are made of."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from acts_ray.decoding.answers import finish
from acts_ray.decoding.cursor import Cursor, reader_of
from acts_ray.decoding.outcome import Candidate, Outcome, Rating
from acts_ray.decoding.reader import Reader
from acts_ray.decoding.side_branch import SideBranch
from acts_ray.formats.chat_format import VERIFY

T = TypeVar("T")


class Lane:
    """A generation that no policy steers. It records no events: those of many lanes would not make one trace."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        reader.steered = False

    @classmethod
    def at(cls, cursor: Cursor) -> "Lane":
        return cls(reader_of(cursor))

    @property
    def logprob(self) -> float:
        """The mean over the tokens sampled so far."""
        return self.reader.mean_logprob

    @property
    def stopping(self) -> bool:
        return self.reader.stopping

    def split(self, count: int) -> list["Lane"]:
        """Lanes that go on from here independently. The first goes on as this one would, so it shares its tokens."""
        place = self.reader.place
        lanes = [Lane(self.reader.copy()) for _ in range(count)]
        for lane, draw in zip(lanes[1:], self.reader.run.ledger.new_draws(place.point, count - 1), strict=True):
            lane.reader.place = place._replace(due=place.due or "sample", sample=draw)
        return lanes

    async def advance(self, tokens: int) -> "Lane":
        """Decode that many more, as a call of its own, unless the model stops first."""
        reader, phase = self.reader, self.reader.phase
        reader.phase = phase._replace(cap=min(phase.cap, reader.position + tokens))
        if not reader.place.due and reader.position < reader.budget:  # a new branch counts its own call
            reader.run.count_call(reader.place.length, written=0)
        await reader.until()
        reader.phase = phase
        return self

    async def complete(self) -> Candidate:
        """Let the model end, and answer."""
        if not self.stopping:
            await self.reader.until()
        return await finish(self.reader, sample=0)

    async def complete_and_rate(self) -> Candidate:
        """Complete the reply, and have the model score it."""
        reader = self.reader
        chat_format, usage = reader.chat_format, reader.run.usage
        reader.purse.left -= chat_format.rating_tokens
        candidate = await self.complete()
        reader.purse.left += chat_format.rating_tokens
        reader.phase = reader.phase._replace(cap=reader.position)  # nothing more is owed to the answer
        rating = Rating(await SideBranch(reader).choose(chat_format.follow_up(VERIFY), "12345", "verify"))
        usage.verifier_calls += 1
        usage.verifier_tokens += chat_format.rating_tokens
        return candidate._replace(score=rating.expected)

    async def complete_for_verifier(self) -> Candidate:
        """Complete the reply, and keep back what another model will read to score it. That model's stage bills it."""
        reader, call = self.reader, self.reader.run.call
        reader.purse.left -= call.rating_tokens + call.answer
        candidate = await self.complete()
        length = len(reader.chat_format.tokenizer.encode(candidate.text, literal=True))
        reader.purse.left += max(0, call.answer - length)
        return candidate

    async def gather(
        self, lanes: Sequence["Lane"], work: Callable[["Lane"], Coroutine[Any, Any, T]], *, extra: int = 0
    ) -> list[T]:
        """Do `work` on the lanes side by side, each with an equal share of what `budget.total` leaves.

        A share must cover a whole answer and `extra`. Lanes that get none wait for what the others leave, and those
        that still get none are left out. The first always runs.
        """
        purse = self.reader.purse
        results: list[T] = []
        while waiting := lanes[len(results) :]:
            funded = purse.left // max(1, max(lane.reader.owed for lane in waiting) + extra)
            if results and not funded:
                break
            running = waiting[: max(1, funded)]
            share = purse.left // len(running)
            for lane in running:
                lane.reader.purse = purse.lend(share)
            results += await self.reader.run.side_by_side(map(work, running))
            purse.left += sum(lane.reader.purse.left for lane in running)
        return results


def among(candidates: Sequence[Candidate], pick: str, *, wanted: int) -> Outcome:
    """The outcome of a method that meant to draw `wanted` replies."""
    cut = len(candidates) < wanted or all(candidate.truncated for candidate in candidates)
    return Outcome(candidates, pick, "budget" if cut else "model")


async def draw_rated(cursor: Cursor, count: int, *, by_itself: bool) -> Outcome:
    """Draw replies that the model scores itself, or whose pick waits for another model."""
    start = Lane.at(cursor)
    reader, call = start.reader, start.reader.run.call
    work, rating = Lane.complete_for_verifier, call.rating_tokens + call.answer
    if by_itself:
        work, rating = Lane.complete_and_rate, reader.chat_format.rating_tokens
    if reader.purse.left < reader.owed + rating:  # an answer comes before its rating
        return Outcome([await start.complete()], "last", "budget")
    return among(await start.gather(start.split(count), work, extra=rating), "verifier", wanted=count)

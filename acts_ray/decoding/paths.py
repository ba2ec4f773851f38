"""Several generations of one method, side by side: what voting and search methods are made of."""

from collections.abc import Callable, Coroutine, Sequence
from copy import copy
from typing import Any, Self, TypeVar

from acts_ray.decoding.cursor import SIBLINGS, Cursor
from acts_ray.decoding.dialect import VERIFY
from acts_ray.decoding.outcome import Candidate, Outcome, Rating

T = TypeVar("T")


class Path(Cursor):
    """A cursor that no policy steers. It records no events: those of many paths would not make one trace."""

    def __init__(self, cursor: Cursor) -> None:
        vars(self).update(vars(cursor))
        self._steered = False

    @property
    def logprob(self) -> float:
        """The mean over the tokens sampled so far."""
        return self._mean_logprob()

    def split(self, count: int) -> list[Self]:
        """Paths that go on from here independently. The first goes on as this one would, so it shares its tokens."""
        paths = [copy(self) for _ in range(count)]
        for sample, path in enumerate(paths[1:], 1):
            path._kind, path._sample = path._kind or "sample", path._sample * SIBLINGS + sample
        return paths

    async def advance(self, tokens: int) -> Self:
        """Decode that many more, as a call of its own, unless the model stops first."""
        cap, self._cap = self._cap, min(self._cap, self.position + tokens)
        self._attempt.bill.calls += self._kind is None and self.position < self.budget  # a new branch counts itself
        await self.until()
        self._cap = cap
        return self

    async def complete(self) -> Candidate:
        """Let the model end, and answer."""
        if not self.stopping:
            await self.until()
        return await self._finish(0)

    async def gather(
        self, paths: Sequence["Path"], work: Callable[["Path"], Coroutine[Any, Any, T]], *, extra: int = 0
    ) -> list[T]:
        """Do `work` on the paths side by side, each with an equal share of what `budget.total` leaves.

        A share must cover a whole answer and `extra`. Paths that get none wait for what the others leave, and those
        that still get none are left out. The first always runs.
        """
        purse = self._purse
        results: list[T] = []
        while waiting := paths[len(results) :]:
            funded = purse.left // max(1, max(path._owed for path in waiting) + extra)
            if results and not funded:
                break
            running = waiting[: max(1, funded)]
            share = purse.left // len(running)
            for path in running:
                path._purse = purse.lend(share)
            strands = [self._attempt.spawn(work(path)) for path in running]
            results += [await strand for strand in strands]
            purse.left += sum(path._purse.left for path in running)
        return results

    async def _complete_and_rate(self) -> Candidate:
        """The model then scores its own reply."""
        tokens = self._dialect.rating_tokens
        self._purse.left -= tokens
        candidate = await self.complete()
        self._purse.left += tokens
        self._cap = self.position  # nothing more is owed to the answer
        rating = Rating(await self._probe(self._dialect.follow_up(VERIFY), "12345", "verify"))
        self._attempt.bill.verifier_calls += 1
        self._attempt.bill.verifier_tokens += tokens
        return candidate._replace(score=rating.expected)

    async def _complete_for_verifier(self) -> Candidate:
        """What another model will read to score the reply is kept back. That model's stage bills it."""
        call = self._attempt.call
        self._purse.left -= call.rating_tokens + call.answer
        candidate = await self.complete()
        self._purse.left += max(0, call.answer - len(self._dialect.tokenizer.encode(candidate.text, literal=True)))
        return candidate


def among(candidates: Sequence[Candidate], pick: str, *, wanted: int) -> Outcome:
    cut = len(candidates) < wanted or all(candidate.truncated for candidate in candidates)
    return Outcome(candidates, pick, "budget" if cut else "model")


async def sample(cursor: Cursor, count: int, pick: str, *, verify: bool = False) -> Outcome:
    """With `verify` the model scores its own replies, and otherwise a verifier's pick waits for another model."""
    start, call = Path(cursor), cursor._attempt.call
    work, rating = Path.complete, 0
    if verify:
        work, rating = Path._complete_and_rate, start._dialect.rating_tokens
    elif pick == "verifier":
        work, rating = Path._complete_for_verifier, call.rating_tokens + call.answer
    if rating and start._purse.left < start._owed + rating:  # an answer comes before its rating
        return Outcome([await start.complete()], "last", "budget")
    return among(await start.gather(start.split(count), work, extra=rating), pick, wanted=count)

"""Several generations of one method, side by side: what voting and search methods are made of."""

from collections.abc import Coroutine, Iterable, Sequence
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

    async def advance(self, tokens: int) -> None:
        """Decode that many more, as a call of its own, unless the model stops first."""
        budget, self.budget = self.budget, min(self.budget, self.position + tokens)
        self._attempt.bill.calls += self._kind is None and self.position < self.budget  # a new branch counts itself
        await self.until()
        self.budget = budget

    async def complete(self, *, verify: bool = False) -> Candidate:
        """Let the model end, and answer. With `verify`, it then scores its own reply."""
        if not self.stopping:
            await self.until()
        candidate = await self._finish(0)
        if not verify:
            return candidate
        question = self._dialect.follow_up(VERIFY)
        rating = Rating(await self._probe(question, "12345", "verify"))
        self._attempt.bill.verifier_calls += 1
        self._attempt.bill.verifier_tokens += len(self._dialect.encode(question)) + 1
        return candidate._replace(score=rating.expected)

    async def gather(self, work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
        strands = [self._attempt.spawn(coroutine) for coroutine in work]
        return [await strand for strand in strands]


def among(candidates: Sequence[Candidate], pick: str) -> Outcome:
    return Outcome(candidates, pick, "budget" if all(candidate.truncated for candidate in candidates) else "model")


async def sample(cursor: Cursor, count: int, pick: str, *, verify: bool = False) -> Outcome:
    start = Path(cursor)
    return among(await start.gather(path.complete(verify=verify) for path in start.split(count)), pick)

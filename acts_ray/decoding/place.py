"""A place in a trace tree."""

from collections.abc import Sequence
from typing import NamedTuple

from acts_ray.decoding.branch import Branch, Kind


class Place(NamedTuple):
    """`offset` tokens into `branch`. With `due` set, a child of that kind is to start there, after `injected`."""

    branch: Branch
    offset: int = 0
    injected: tuple[int, ...] = ()
    due: Kind | None = None
    sample: int = 0  # the number of that child among those with the same start
    logprob: float = 0.0  # the sum over the sampled tokens that lead here
    sampled: int = 0  # their count

    @property
    def length(self) -> int:
        """The tokens before it, the prompt's included."""
        return self.branch.base + self.offset + len(self.injected)

    @property
    def point(self) -> tuple[str, int, tuple[int, ...]]:
        """What the places with the same context have in common."""
        return self.branch.id, self.offset, self.injected

    @property
    def next_token(self) -> int:
        return self.branch.tokens[self.offset]

    def last(self, count: int) -> Sequence[int]:
        tokens = [*self.branch.last(self.offset, count), *self.injected]
        return tokens[max(0, len(tokens) - count) :]

    def ahead(self, count: int) -> "Place":
        """The place after that many more tokens of this branch."""
        end = self.offset + count
        logprob = self.logprob + sum(self.branch.logprobs[self.offset : end])
        return Place._make((self.branch, end, (), None, 0, logprob, self.sampled + count))

    def followed_by(self, tokens: tuple[int, ...], kind: Kind) -> "Place":
        return self._replace(injected=self.injected + tokens, due=kind)

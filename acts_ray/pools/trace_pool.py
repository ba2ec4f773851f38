"""What a pool holds."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from acts_ray.support.errors import InputError
from acts_ray.support.hashing import digest


class Lacking(InputError):
    """A method asked for something that its pool did not record."""


class Recording(NamedTuple):
    """One trace. Its texts are as a grader reads them, and empty where there was no answer."""

    reply: str
    tokens: int
    probes: Sequence[str] = ()  # its answer after each stretch of its pool's `probe_every` tokens


@dataclass(frozen=True, eq=False, kw_only=True)
class TracePool:
    """One model's traces on one task."""

    path: str  # as the job gives it
    traces: Mapping[str, Sequence[Recording]]  # by instance id
    probe_every: int | None

    @cached_property
    def revision(self) -> str:
        return digest(self.probe_every, sorted((key, digest(own)) for key, own in self.traces.items()))

    @cached_property
    def longest(self) -> int:
        return max(each.tokens for own in self.traces.values() for each in own)


def shuffle(count: int, instance: str, seed: int) -> list[int]:
    """Give the order in which a seed draws an instance's traces.

    Seeds take turns for the first draw, so that those of a single trace are different traces while the pool lasts.
    """
    first = _shuffled(count, instance, "first")[seed % count]
    return [first, *(each for each in _shuffled(count, instance, seed) if each != first)]


def _shuffled(count: int, *key: object) -> list[int]:
    """Only `random()` is promised to stay the same in every release of Python."""
    draw = random.Random(int(digest(*key)[:16], 16)).random
    return sorted(range(count), key=lambda _: draw())

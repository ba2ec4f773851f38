"""What a policy run has already taken of its tree.

Alone, it would decode a token once however many of its bookmarks read it. So it is charged for it once.
"""

from collections.abc import Hashable


class Ledger:
    def __init__(self) -> None:
        self._reached: dict[Hashable, int] = {}
        self._drawn: dict[Hashable, int] = {}

    def unpaid(self, stretch: Hashable, start: int, end: int) -> int:
        """How many of the tokens from `start` to `end` are new. From now on they count as paid."""
        reached = self._reached.get(stretch, 0)
        if end <= reached:
            return 0
        self._reached[stretch] = end
        return end - max(start, reached)

    def is_first(self, *what: Hashable) -> bool:
        """Whether this is the first time that it is asked about."""
        return self.unpaid(what, 0, 1) == 1

    def new_draws(self, point: Hashable, count: int) -> range:
        """Numbers that no draw from this point has had. They start at 1: draw 0 is the trace that goes on."""
        first = self._drawn.get(point, 1)
        self._drawn[point] = first + count
        return range(first, first + count)

"""The units that wait for a replica, and what to make of those that a replica died with."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

SPLIT = 8  # each round of the search for a poisonous unit costs a model load, so it splits widely
PREEMPTIONS = 5  # nodes that a unit may be lost with before it is suspected of killing them

Ticketed = tuple[int, Any]


class WorkQueue:
    def __init__(self, work: Iterator[Any], count: int) -> None:
        self._fresh, self._fresh_count = enumerate(work), count
        self._again: deque[Ticketed] = deque()
        self.suspects: deque[list[Ticketed]] = deque()  # each batch must run with nothing beside it
        self._losses: Counter[int] = Counter()
        self._preemptions: Counter[int] = Counter()
        self._lost_alone: set[int] = set()

    def __len__(self) -> int:
        return self._fresh_count + len(self._again) + sum(map(len, self.suspects))

    def take(self, count: int) -> list[Ticketed]:
        shard = [self._again.popleft() for _ in range(min(count, len(self._again)))]
        fresh = list(islice(self._fresh, wanted := max(0, count - len(shard))))
        self._fresh_count = self._fresh_count - len(fresh) if len(fresh) == wanted else 0  # a steered run may end early
        return shard + fresh

    def put_back(self, units: Sequence[Ticketed]) -> None:
        """Queue units again whose loss was not their fault."""
        self._again += units

    def lose(self, units: Sequence[Ticketed], *, with_node: bool = False) -> list[Any]:
        """Queue a dead replica's units again. Return any that has now killed two replicas on its own."""
        if with_node:
            self._preemptions.update(ticket for ticket, _ in units)
            if all(self._preemptions[ticket] <= PREEMPTIONS for ticket, _ in units):
                self.put_back(units)
                return []
        if len(units) == 1:
            ticket, work = units[0]
            if ticket in self._lost_alone:
                return [work]
            self._lost_alone.add(ticket)
            self.suspects.appendleft(list(units))
            return []
        self._losses.update(ticket for ticket, _ in units)
        self.put_back([unit for unit in units if self._losses[unit[0]] == 1])  # once may be chance
        twice = [unit for unit in units if self._losses[unit[0]] > 1]
        self.suspects += (twice[start::SPLIT] for start in range(min(SPLIT, len(twice))))
        return []

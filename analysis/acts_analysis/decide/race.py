"""One round's candidates, judged an instance at a time: which are certified, which are dropped, and when it ends.

All that it decides follows from the instances so far, in their fixed order. So it decides the same after any kill, and
on any number of replicas.
"""

from collections.abc import Iterator
from math import log

import numpy as np

from acts_analysis.io.tuning import Fate
from acts_analysis.stats import betting
from acts_analysis.stats.basics import TIE, Floats

_LOSES = log(20)  # the evidence for a loss above the tolerance at which a candidate is dropped
# One is dropped as dearer than the baseline once that is this many standard errors clear, on so many instances.
_CLEARLY, _FEWEST = 3, 10


class Race:
    """`length` counts the instances that it may see. `best` is the largest difference that one can give."""

    def __init__(self, count: int, *, bar: float, length: int, max_loss: float, best: float, exhaustive: bool) -> None:
        self.bar, self._length, self._max_loss, self._exhaustive = bar, length, max_loss, exhaustive
        self.seen = 0
        self.live = np.full(count, length > 0)
        self.fates: list[Fate] = ["running" if length else "stopped"] * count
        self.ends = np.zeros(count, np.int64)  # the instances that each has seen
        self.judged = np.zeros(count, np.int64)  # those of them that were not left out
        self.certified_at = np.zeros(count, np.int64)  # 0 if it is not
        self.spent, self.baseline_spent, self._squares = np.zeros((3, count))  # sums over those
        self._wealth, self._mirror = np.zeros((2, count, len(betting.STAKES)))
        self._best_gain = betting.gains(np.array(best), max_loss)
        self._differences: list[Floats] = []

    @property
    def is_over(self) -> bool:
        return not self.live.any()

    @property
    def winner(self) -> int | None:
        """The cheapest of the running candidates that are certified, and cost less than the baseline."""
        eligible = self.live & (self.certified_at > 0) & (self.spent < self.baseline_spent * (1 - TIE))
        return int(np.where(eligible, self.spent, np.inf).argmin()) if eligible.any() else None

    def withdraw(self, index: int) -> None:
        """Take out a candidate that has left the job. The others' bar stays."""
        self.live[index], self.fates[index] = False, "stopped"

    def leave_out(self) -> None:
        """Pass over an instance on which the baseline failed."""
        self._count()
        if self.seen == self._length:
            self._drop(self.live, "stopped")

    def judge(self, differences: Floats, costs: Floats, baseline_cost: float) -> Iterator[tuple[int, Fate | None]]:
        """Take an instance, and give each candidate that it drops with its fate, or that it certifies with None."""
        self._count()
        live = self.live.copy()
        self._differences.append(differences)
        self._wealth += betting.gains(differences, self._max_loss)
        self._mirror += betting.gains(-differences, -self._max_loss)
        self.judged += live
        self.spent += live * costs
        self.baseline_spent += live * baseline_cost
        self._squares += live * (costs - baseline_cost) ** 2
        new = live & (self.certified_at == 0) & (betting.evidence(self._wealth) >= self.bar)
        self.certified_at[new] = self.seen
        self._prune()
        dropped = [(index, self.fates[index]) for index in np.flatnonzero(live & ~self.live).tolist()]
        return iter([*((index, None) for index in np.flatnonzero(new).tolist()), *dropped])

    def differences(self, index: int) -> Floats:
        return np.array([row[index] for row in self._differences[: self.judged[index]]])

    def loss_bound(self, index: int) -> float:
        bound = betting.loss_bound(self.differences(index), self.bar)
        return min(bound, self._max_loss) if self.certified_at[index] else bound

    def _count(self) -> None:
        self.seen += 1
        self.ends[self.live] = self.seen

    def _prune(self) -> None:
        open_question, n = self.certified_at == 0, len(self._differences)
        self._drop(open_question & (betting.evidence(self._mirror) >= _LOSES), "loses")
        if n >= _FEWEST:
            excess = (self.spent - self.baseline_spent) / n
            self._drop(excess > _CLEARLY * np.sqrt((self._squares / n - excess**2).clip(0) / n) + TIE, "dearer")
        # While there is no winner, one that cannot be certified goes on all the same: its bound is then the answer.
        if (winner := self.winner) is not None:
            self._drop((self.spent >= self.spent[winner]) & (np.arange(len(self.live)) != winner), "dearer")
            reach = betting.evidence(self._wealth + (self._length - self.seen) * self._best_gain)
            self._drop((self.certified_at == 0) & (reach < self.bar) & (self.seen < self._length), "out of reach")
            if self.live.sum() == 1 or (not self._exhaustive and self.seen >= 2 * self.certified_at[winner]):
                self._drop(self.live, "stopped")
        if self.seen == self._length:
            self._drop(self.live, "stopped")

    def _drop(self, which: np.ndarray, fate: Fate) -> None:
        if (which := which & self.live).any():
            self.live &= ~which
            for index in np.flatnonzero(which).tolist():
                self.fates[index] = fate

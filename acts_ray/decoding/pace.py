"""How far one trace of a vote may read before it waits for its voting method."""

from dataclasses import dataclass
from math import inf, isnan
from typing import NamedTuple

from acts_ray.decoding.branch import Branch
from acts_ray.decoding.place import Place
from acts_ray.support.errors import ActsError

NO_CONFIDENCE = (
    "its traces were stored without the confidence of their tokens; run it into a new folder, and set "
    "`confidence: true` in jobs that may gain such a method later"
)


class Floor(NamedTuple):
    """The least mean confidence that a trace may have over its last `window` tokens."""

    window: int
    bar: float

    def halts(self, branch: Branch, index: int) -> bool:
        """Say whether this token takes the mean below the bar, or leaves it unknown."""
        total = branch.recent_confidence(index + 1, self.window)
        return total is not None and not total / self.window >= self.bar


@dataclass(slots=True, kw_only=True)
class Pace:
    """All the bookmarks of a trace share one."""

    horizon: float = 0  # the position at which its thinking waits
    floor: Floor | None = None
    withholds: bool = False  # it also waits between its thinking and its answer
    length: int = 0  # the furthest position of any bookmark
    has_thought: bool = False  # its thinking is over, so that no horizon holds it
    was_cut: bool = False  # a budget ended the thinking

    def holds(self, position: int, pending: Place) -> bool:
        """Say whether the token at this place has to wait."""
        if self.floor and self.floor.halts(pending.branch, pending.offset):
            if isnan(pending.branch.recent_confidence(pending.offset + 1, self.floor.window) or 0):
                raise ActsError(NO_CONFIDENCE)
            return True
        return position >= self.horizon and not self.has_thought

    def limit(self, position: int | None) -> int | None:
        """Give the position at which a read must pause: the method's own, or the horizon if that comes first."""
        if self.has_thought or self.horizon == inf:
            return position
        return int(self.horizon if position is None else min(position, self.horizon))

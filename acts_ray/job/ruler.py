"""Measures a group's prompts, and finds the cut with which each fits a cap."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from acts_ray.prompts.overflow import SKIPPED, WHOLE


class Ruler:
    """A prompt's length is its query's plus its prefix's, so each of those is tokenized only once."""

    def __init__(
        self, *, queries: np.ndarray, longest: Callable[[int, int], int], orderings: int, cuts: Callable[[str], range]
    ) -> None:
        """`longest` measures the longest query's prompt at an ordering and a cut. `cuts` lists those of a remedy."""
        self._queries, self._orderings, self._cuts = queries, orderings, cuts
        self._overhead = cache(lambda ordering, cut: longest(ordering, cut) - int(queries.max()))
        self.fit = cache(self._fit)

    def _fit(self, cap: int, remedy: str) -> tuple[np.ndarray, np.ndarray]:
        """Give each prompt's cut and length, by ordering and instance. One that no cut makes fit is skipped."""
        options = self._cuts(remedy)
        distinct, inverse = np.unique(self._queries, return_inverse=True)
        cuts, lengths = np.empty((2, self._orderings, len(distinct)), np.int64)
        for ordering in range(self._orderings):
            for index, query in enumerate(distinct.tolist()):
                cuts[ordering, index] = cut = self._mildest(ordering, options, cap - query)
                lengths[ordering, index] = query + self._overhead(ordering, cut)
        if remedy != "error":
            cuts[lengths > cap], lengths[lengths > cap] = SKIPPED, 0
        return cuts[:, inverse], lengths[:, inverse]

    def _mildest(self, ordering: int, options: range, room: int) -> int:
        if self._overhead(ordering, WHOLE) <= room:
            return WHOLE
        fits = bisect_left(options, True, key=lambda cut: self._overhead(ordering, cut) <= room)
        return options[min(fits, len(options) - 1)]

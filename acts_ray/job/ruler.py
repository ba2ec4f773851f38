"""Measures a group's prompts, and finds the cut with which each fits a cap."""

from bisect import bisect_left
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from acts_ray.prompts import overflow
from acts_ray.prompts.overflow import SKIPPED, WHOLE

if TYPE_CHECKING:
    from acts_ray.job.groups import Group


class Ruler:
    """A prompt's length is its query's plus its prefix's, so each of those is tokenized only once."""

    def __init__(self, group: "Group") -> None:
        self._group = group
        self.queries = group.dataset.query_lengths(group.style, group.model.dialect.tokenizer)
        self._longest = int(self.queries.argmax())
        self.overhead = cache(self._overhead)
        self.fit = cache(self._fit)

    def _overhead(self, ordering: int, cut: int) -> int:
        group, index = self._group, self._longest
        text = group.prefix(ordering, cut) + group.cases[index].query
        return len(group.model.dialect.prompt(text)) - int(self.queries[index])

    def _fit(self, cap: int, remedy: str) -> tuple[np.ndarray, np.ndarray]:
        """Each prompt's cut and length, by ordering and instance. One that no cut makes fit is skipped."""
        group = self._group
        options = overflow.remedies(remedy, len(group.demos), group.style)
        distinct, inverse = np.unique(self.queries, return_inverse=True)
        cuts, lengths = np.empty((2, len(group.orderings), len(distinct)), np.int64)
        for ordering in range(len(group.orderings)):
            for index, query in enumerate(distinct.tolist()):
                cuts[ordering, index] = cut = self._mildest(ordering, options, cap - query)
                lengths[ordering, index] = query + self.overhead(ordering, cut)
        if remedy != "error":
            cuts[lengths > cap], lengths[lengths > cap] = SKIPPED, 0
        return cuts[:, inverse], lengths[:, inverse]

    def _mildest(self, ordering: int, options: range, room: int) -> int:
        if self.overhead(ordering, WHOLE) <= room:
            return WHOLE
        fits = bisect_left(options, True, key=lambda cut: self.overhead(ordering, cut) <= room)
        return options[min(fits, len(options) - 1)]

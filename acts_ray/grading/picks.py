"""The rules that pick one of a method's candidates. None of them sees the gold answer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

Groups = Callable[[], list[list[int]]]  # the candidates that have an answer, by equivalence; costly, so asked for
Pick = Callable[[Groups, Sequence[float]], int]


def last(groups: Groups, logprobs: Sequence[float]) -> int:
    return len(logprobs) - 1


def vote(groups: Groups, logprobs: Sequence[float]) -> int:
    """The most frequent answer; ties go to the latest."""
    return max(groups(), key=lambda group: (len(group), group[-1]), default=[len(logprobs) - 1])[-1]


def majority(groups: Groups, logprobs: Sequence[float]) -> int:
    """The most frequent answer; ties go to the group with the best mean log-probability, then to the latest."""

    def rank(group: list[int]) -> tuple[int, float, int]:
        mean = fmean(logprobs[index] for index in group)
        return len(group), -math.inf if math.isnan(mean) else mean, group[-1]

    return max(groups(), key=rank, default=[len(logprobs) - 1])[-1]


PICKS: dict[str, Pick] = {"last": last, "vote": vote, "majority": majority}

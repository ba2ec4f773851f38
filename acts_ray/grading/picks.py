"""Rules that pick one of a method's candidates. None of them sees the gold answer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple


class Ballots(NamedTuple):
    """What is known of the candidates."""

    logprobs: Sequence[float]
    scores: Sequence[float | None]  # a verifier's, or the weights of a vote
    cut_off: Sequence[bool]
    # The rest needs a grader.
    formatted: Sequence[bool] = ()
    # Those that have an answer, by equivalence, each group with its representative last. The order of the groups,
    # and within them, follows from what the candidates say and not from where they stand.
    groups: Sequence[Sequence[int]] = ()


def last(ballots: Ballots) -> int:
    return len(ballots.logprobs) - 1


def vote(ballots: Ballots) -> int:
    """The most frequent answer along one trace. Ties go to the latest, which has had the most thinking."""
    return max(ballots.groups, key=lambda group: (len(group), max(group)), default=[last(ballots)])[-1]


def majority(ballots: Ballots) -> int:
    """The most frequent answer; ties go to the best mean log-probability or, where none is known, to the first."""

    def rank(group: Sequence[int]) -> tuple[int, float, int]:
        mean = fmean(ballots.logprobs[index] for index in group)
        return len(group), _ordered(mean), -min(group) if math.isnan(mean) else 0

    return max(reversed(ballots.groups), key=rank, default=[last(ballots)])[-1]


def plurality(ballots: Ballots) -> int:
    """The answer with the most votes, or the most weight; ties go to the first."""
    weights = [1.0 if score is None else score for score in ballots.scores or [None] * len(ballots.logprobs)]

    def rank(group: Sequence[int]) -> tuple[float, int]:
        return math.fsum(weights[index] for index in group), -min(group)

    return max(ballots.groups, key=rank, default=[last(ballots)])[-1]


def logprob(ballots: Ballots) -> int:
    return _best(ballots, ballots.logprobs)


def verifier(ballots: Ballots) -> int:
    return _best(ballots, ballots.scores)


def rerank(ballots: Ballots) -> int:
    agreement = {index: len(group) / len(ballots.logprobs) for group in ballots.groups for index in group}
    values = [
        0.5 * agreement.get(index, 0.0) + 0.3 * math.exp(mean) + 0.2 * formatted
        for index, (mean, formatted) in enumerate(zip(ballots.logprobs, ballots.formatted, strict=True))
    ]
    return _best(ballots, values, preferred=[*reversed(agreement)])


def _best(ballots: Ballots, values: Sequence[float | None], preferred: Sequence[int] = ()) -> int:
    """A reply that was cut off loses to any that ended. Ties go to the first of `preferred`, or else of all."""
    return max(
        [*preferred, *range(len(values))], key=lambda index: (not ballots.cut_off[index], _ordered(values[index]))
    )


def _ordered(value: float | None) -> float:
    return -math.inf if value is None or math.isnan(value) else value


PICKS: dict[str, Callable[[Ballots], int]] = {
    pick.__name__: pick for pick in (last, vote, majority, plurality, logprob, verifier, rerank)
}
WITHOUT_GRADER = ("last", "logprob", "verifier")  # the rules that compare no answers

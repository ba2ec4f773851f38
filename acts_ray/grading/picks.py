"""Rules that pick one of a method's candidates. None of them sees the gold answer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple


class Field(NamedTuple):
    """What is known of the candidates."""

    logprobs: Sequence[float]
    scores: Sequence[float | None]  # a verifier's
    cut_off: Sequence[bool]
    # The rest needs a grader.
    formatted: Sequence[bool] = ()
    # Those that have an answer, by equivalence, each group with its representative last. The order of the groups,
    # and within them, follows from what the candidates say and not from where they stand.
    groups: Sequence[Sequence[int]] = ()


def last(field: Field) -> int:
    return len(field.logprobs) - 1


def vote(field: Field) -> int:
    """The most frequent answer along one trace. Ties go to the latest, which has had the most thinking."""
    return max(field.groups, key=lambda group: (len(group), max(group)), default=[last(field)])[-1]


def majority(field: Field) -> int:
    """The most frequent answer; ties go to the group with the best mean log-probability."""

    def rank(group: Sequence[int]) -> tuple[int, float]:
        return len(group), _ordered(fmean(field.logprobs[index] for index in group))

    return max(reversed(field.groups), key=rank, default=[last(field)])[-1]


def logprob(field: Field) -> int:
    return _best(field, field.logprobs)


def verifier(field: Field) -> int:
    return _best(field, field.scores)


def rerank(field: Field) -> int:
    agreement = {index: len(group) / len(field.logprobs) for group in field.groups for index in group}
    values = [
        0.5 * agreement.get(index, 0.0) + 0.3 * math.exp(mean) + 0.2 * formatted
        for index, (mean, formatted) in enumerate(zip(field.logprobs, field.formatted, strict=True))
    ]
    return _best(field, values, preferred=[*reversed(agreement)])


def _best(field: Field, values: Sequence[float | None], preferred: Sequence[int] = ()) -> int:
    """A reply that was cut off loses to any that ended. Ties go to the first of `preferred`, or else of all."""
    return max([*preferred, *range(len(values))], key=lambda index: (not field.cut_off[index], _ordered(values[index])))


def _ordered(value: float | None) -> float:
    return -math.inf if value is None or math.isnan(value) else value


PICKS: dict[str, Callable[[Field], int]] = {
    pick.__name__: pick for pick in (last, vote, majority, logprob, verifier, rerank)
}
WITHOUT_GRADER = ("last", "logprob", "verifier")  # the rules that compare no answers

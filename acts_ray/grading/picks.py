"""The rules that pick one of a method's candidates. None of them sees the gold answer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple


class Field(NamedTuple):
    """What is known of the candidates."""

    logprobs: Sequence[float]
    scores: Sequence[float | None] = ()  # a verifier's
    formatted: Sequence[bool] = ()
    groups: Callable[[], list[list[int]]] = list  # those that have an answer, by equivalence; costly, so asked for


def last(field: Field) -> int:
    return len(field.logprobs) - 1


def vote(field: Field) -> int:
    """The most frequent answer; ties go to the latest."""
    return max(field.groups(), key=lambda group: (len(group), group[-1]), default=[last(field)])[-1]


def majority(field: Field) -> int:
    """The most frequent answer; ties go to the group with the best mean log-probability, then to the latest."""

    def rank(group: list[int]) -> tuple[int, float, int]:
        return len(group), _ordered(fmean(field.logprobs[index] for index in group)), group[-1]

    return max(field.groups(), key=rank, default=[last(field)])[-1]


def logprob(field: Field) -> int:
    return _best(field.logprobs)


def verifier(field: Field) -> int:
    return _best(field.scores)


def rerank(field: Field) -> int:
    agreement = {index: len(group) / len(field.logprobs) for group in field.groups() for index in group}
    return _best(
        [
            0.5 * agreement.get(index, 0.0) + 0.3 * math.exp(mean) + 0.2 * formatted
            for index, (mean, formatted) in enumerate(zip(field.logprobs, field.formatted, strict=True))
        ]
    )


def _best(values: Sequence[float | None]) -> int:
    """Ties go to the first."""
    return max(range(len(values)), key=lambda index: _ordered(values[index]))


def _ordered(value: float | None) -> float:
    return -math.inf if value is None or math.isnan(value) else value


PICKS: dict[str, Callable[[Field], int]] = {
    pick.__name__: pick for pick in (last, vote, majority, logprob, verifier, rerank)
}
WITHOUT_GRADER = ("last", "logprob", "verifier")  # the rules that compare no answers

"""Groups the candidates of a vote. Nothing here sees the gold answer, and nothing depends on the candidates' order."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from acts_ray.grading.guard import Fault, StepError
from acts_ray.grading.parse.values import Number, Value


class Ballot(NamedTuple):
    """One candidate, as it is read without the gold answer."""

    answer: Value | None  # None casts no vote
    formatted: bool = False
    fault: Fault | None = None


def grouped(ballots: Sequence[Ballot], wordings: Sequence[str], agreeing: dict[Value, set[Value]]) -> list[list[int]]:
    """The candidates that a chain of agreeing answers links. The last of each group stands for it.

    Agreement alone is not transitive: 35% agrees with 35 and with 0.35, which do not agree with each other.
    A group's representative has its most frequent spelling, in that spelling's most frequent format. Position only
    decides between candidates whose ballots and wordings are equal, and those get the same verdict.
    """
    cast = {index: (each.answer, each.formatted) for index, each in enumerate(ballots) if each.answer is not None}
    forms, counts = Counter(cast.values()), Counter(answer for answer, _ in cast.values())
    linked = {answer: frozenset([answer]) for answer in counts}
    for answer, others in agreeing.items():
        merged = linked[answer].union(*(linked[other] for other in others))
        linked.update(dict.fromkeys(merged, merged))

    def rank(index: int) -> tuple[int, int, int, str, int, bool, str]:
        answer, formatted = cast[index]
        support = sum(counts[other] for other in agreeing.get(answer, ()))
        spelling = len(answer.text), answer.text + repr(answer)
        return counts[answer], support, *spelling, forms[answer, formatted], formatted, wordings[index]

    groups: dict[frozenset[Value], list[int]] = {}
    for index in sorted(cast, key=rank):
        groups.setdefault(linked[cast[index][0]], []).append(index)
    return list(groups.values())


def agreements(
    answers: Sequence[Value | None], same: Callable[[Value, Value], bool], faults: list[Fault]
) -> dict[Value, set[Value]]:
    """For each answer, the other spellings that match it. A comparison that fails is added to `faults`."""
    distinct = sorted({answer for answer in answers if answer is not None}, key=repr)
    if len(distinct) < 2:
        return {}

    def compared(first: Value, second: Value) -> bool | None:
        try:
            return same(first, second)
        except StepError as error:
            faults.append(error.fault)
            return None

    # An answer that cannot even be compared with 0 would hang against each of its rivals, so it is tried only once.
    agreeing: dict[Value, set[Value]] = {
        answer: set() for answer in distinct if compared(Number("0"), answer) is not None
    }
    for first, second in combinations(agreeing, 2):
        forward = compared(first, second)
        if forward or (forward is not None and compared(second, first)):
            agreeing[first].add(second)
            agreeing[second].add(first)
    return agreeing

"""Groups the candidates of a vote. Nothing here sees the gold answer, and nothing depends on the candidates' order."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from acts_ray.grading.compare.keys import keys_of
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.parse.values import Value


class Ballot(NamedTuple):
    """One candidate, as it is read without the gold answer."""

    answer: Value | None  # None casts no vote
    formatted: bool = False
    fault: Fault | None = None


def grouped(
    ballots: Sequence[Ballot], wordings: Sequence[str], agreeing: Mapping[Value, Set[Value]]
) -> list[list[int]]:
    """The candidates that a chain of agreeing answers links. The last of each group stands for it.

    Agreement alone is not transitive: 35% agrees with 35 and with 0.35, which do not agree with each other.
    A group's representative has its most frequent spelling, in that spelling's most frequent format. Position only
    decides between candidates whose ballots and wordings are equal, and those get the same verdict.
    """
    cast = {index: (each.answer, each.formatted) for index, each in enumerate(ballots) if each.answer is not None}
    forms, counts = Counter(cast.values()), Counter(answer for answer, _ in cast.values())
    linked = chains(counts, agreeing)

    @cache
    def rank(answer: Value, formatted: bool) -> tuple[int, int, int, str, int, bool]:
        support = sum(counts[other] for other in agreeing.get(answer, ()))
        spelling = len(answer.text), answer.text + repr(answer)
        return counts[answer], support, *spelling, forms[answer, formatted], formatted

    groups: dict[frozenset[Value], list[int]] = {}
    for index in sorted(cast, key=lambda index: (rank(*cast[index]), wordings[index])):
        groups.setdefault(linked[cast[index][0]], []).append(index)
    return list(groups.values())


def chains(answers: Iterable[Value], agreeing: Mapping[Value, Set[Value]]) -> dict[Value, frozenset[Value]]:
    """For each answer, all that a chain of agreeing answers links it to."""
    linked = {answer: frozenset([answer]) for answer in answers}
    for answer, others in agreeing.items():
        merged = linked[answer].union(*(linked[other] for other in others))
        linked.update(dict.fromkeys(merged, merged))
    return linked


def agreements(
    answers: Set[Value], same: Callable[[Value, Value], bool], guard: Guard, faults: list[Fault]
) -> dict[Value, set[Value]]:
    """For each answer that has any, the other spellings that match it. A step that fails is added to `faults`."""
    agreeing: dict[Value, set[Value]] = {}
    by_key: dict[Hashable, list[Value]] = {}
    for answer in sorted(answers, key=repr) if len(answers) > 1 else ():
        try:
            keys = keys_of(answer, guard)
        except StepError as error:  # it would hang against each of its rivals too
            faults.append(error.fault)
            continue
        for rival in sorted({rival for key in keys for rival in by_key.get(key, ())}, key=repr):
            try:
                if same(rival, answer) or same(answer, rival):
                    agreeing.setdefault(rival, set()).add(answer)
                    agreeing.setdefault(answer, set()).add(rival)
            except StepError as error:
                faults.append(error.fault)
        for key in keys:
            by_key.setdefault(key, []).append(answer)
    return agreeing

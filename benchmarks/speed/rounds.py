"""Repeats measurements side by side, and words their spread."""

from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def side_by_side(rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """Each side's results. Every other round goes backwards, so that a machine that drifts favours no side."""
    results: list[list[T]] = [[] for _ in sides]
    for number in range(rounds):
        for index in range(len(sides))[:: -1 if number % 2 else 1]:
            results[index].append(sides[index]())
    return results


def spread(values: Iterable[float], form: str = ",.0f") -> str:
    """The median, and the range."""
    values = list(values)
    low, middle, high = (format(value, form) for value in (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def ratio(above: Iterable[float], below: Iterable[float], form: str = ".2f") -> str:
    """Taken within each round."""
    return spread((a / b for a, b in zip(above, below, strict=True)), form)


class Figure(NamedTuple):
    """A row of the table that the benchmarks print."""

    work: str
    measured: str
    target: str = ""

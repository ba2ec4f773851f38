"""The errors that users see as one message, with no traceback, and the exit codes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import IntEnum

from acts_analysis.support.errors import AnalysisError


class ExitCode(IntEnum):
    """How a command ended, so that a scheduler can tell a regression from every other trouble."""

    DONE = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INCOMPLETE = 3  # samples failed, or a gate could not test what it should
    FAULT = 4  # of the machine: Ray, a model's engine or storage


class ActsError(Exception):
    """A run cannot go on."""


class InputError(ActsError):
    """Something the user gave is wrong. `place` is the path to it in the job file, if it came from there."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Say where in the job file the input errors of this block belong."""
    try:
        yield
    except InputError as error:
        error.place = (*place, *error.place)
        raise


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; " + (f"choose from {', '.join(names)}" if names else "there are none here")


def before_limit(key: str, limit: float) -> str:
    """The message for a run that one of its `limits` has stopped."""
    return (
        f"stopped before passing limits.{key}, which is {limit:g}. What was decoded is kept; "
        "to go on, raise the limit and run the job again"
    )


def describe(error: BaseException) -> str:
    """Someone else's exception, on one line of bounded length."""
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")[:1000]


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Callers of `acts_ray` catch its own errors, whichever package found the fault."""
    try:
        yield
    except AnalysisError as error:
        raise InputError(str(error)) from None

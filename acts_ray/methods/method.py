"""What a method may declare about itself."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field

F = TypeVar("F", bound=Callable[..., Any])

Probability = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=100_000)]
Positive = Annotated[int, Field(ge=1, le=100_000)]
Width = Annotated[int, Field(ge=1, le=1024)]
Question = Annotated[str, Field(min_length=1)] | None


def needs_thinking(method: F) -> F:
    """Mark a method that injects or forks, so that planning refuses it where there is no thinking phase."""
    method.needs_thinking = True  # type: ignore[attr-defined]
    return method


class Draws(NamedTuple):
    setting: str  # the one that says how many
    pick: str


def draws(setting: str, pick: str) -> Callable[[F], F]:
    """Mark a method that draws several whole replies, so that planning can hold it to `budget.total`."""

    def mark(method: F) -> F:
        method.draws = Draws(setting, pick)  # type: ignore[attr-defined]
        return method

    return mark

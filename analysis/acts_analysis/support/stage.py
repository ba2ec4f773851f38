"""The step that a driver is at, as its terminal and `acts status` show it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Stage:
    noun: str  # what it counts, such as samples or head trials
    done: int  # failed ones included
    failed: int
    total: int
    tokens_per_second: float | None
    seconds_left: float | None
    replicas: dict[str, int]  # by state

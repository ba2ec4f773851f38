"""Forecasts the time that work has left, from its tokens, since the first long trace may take many minutes to end."""

from collections.abc import Sequence
from math import exp, expm1, inf, log1p
from time import monotonic

from acts_ray.decoding.runner import Occupancy

_RATE_S = 30.0  # over which a rate is remembered
_STEADY_S = 15.0  # over which a forecast follows a change
_FIRST_S = 1.0  # of work, before a rate means anything
_FIRST_TOKENS = 4  # and for each running unit, since the time until then goes into prompts
_SPELL_S = 30.0  # over which a rate is set against the best so far
_COLLAPSE = 4  # times more slowly


class Pace:
    """One model's. A unit counts as one token more than it decodes, since a replayed one decodes none."""

    def __init__(self) -> None:
        self._finished = self._tokens = 0
        self._recent_tokens = self._recent_seconds = 0.0
        self._faded = monotonic()

    def add(self, *, seconds: float = 0.0, tokens: int = 0, finished: int = 0) -> None:
        """Count a loaded replica's time, and what it did."""
        now = monotonic()
        kept, self._faded = exp((self._faded - now) / _RATE_S), now
        self._finished += finished
        self._tokens += tokens + finished
        self._recent_tokens = kept * self._recent_tokens + tokens + finished
        self._recent_seconds = kept * self._recent_seconds + seconds

    def cost(self, occupancies: Sequence[Occupancy]) -> tuple[float, float] | None:
        """Give the seconds of one replica that the running units still need, and that a whole unit needs."""
        running, _, tokens, allowance = map(sum, zip(Occupancy(), *occupancies, strict=True))
        if self._recent_seconds < _FIRST_S or not self._recent_tokens or not running + self._finished:
            return None
        if not self._finished and self._tokens < _FIRST_TOKENS * running:
            return None
        # Short units end first. A running one is taken to be halfway, and less far while few have ended.
        rest = min(allowance, tokens * max(1.0, running / self._finished) if self._finished else inf) + running
        rate = self._recent_tokens / self._recent_seconds
        return rest / rate, (self._tokens + rest) / (running + self._finished) / rate


class Slowdown:
    """Notices when a model's replicas, with work in hand, decode far more slowly than they have."""

    def __init__(self) -> None:
        self._best = 0.0
        self._since: tuple[float, int, int] | None = None  # a time, and the tokens and the replicas then
        self._has_told = False

    def update(self, *, tokens: int, fed: int) -> str | None:
        """Give a warning, once for each fall. `fed` counts the replicas, or is 0 if any has no unit waiting."""
        now = monotonic()
        if self._since is None or self._since[2] != fed:
            self._since = now, tokens, fed
        if not fed or now - self._since[0] < _SPELL_S:
            return None
        rate, self._since = (tokens - self._since[1]) / (now - self._since[0]) / fed, (now, tokens, fed)
        had_told, self._has_told, self._best = self._has_told, rate < self._best / _COLLAPSE, max(self._best, rate)
        if had_told or not self._has_told:
            return None
        return (
            f"a replica now decodes {rate:,.0f} tokens a second, and has done {self._best:,.0f}. Unless the prompts or "
            "traces have become much longer, something else is using its machine"
        )


class Countdown:
    """Steadies forecasts: the time of the end moves toward each new one, and in between the clock runs."""

    def __init__(self) -> None:
        self._end: float | None = None
        self._updated = monotonic()

    def update(self, seconds_left: float | None) -> float | None:
        now, before = monotonic(), self._updated
        self._updated = now
        if seconds_left is None:
            self._end = None
            return None
        if self._end is None:
            self._end = now + seconds_left
        weight = 1 - exp((before - now) / max(1.0, min(_STEADY_S, seconds_left / 4)))
        # On a logarithmic scale, so that a forecast that was a hundred times too long does not linger.
        steady = expm1((1 - weight) * log1p(max(0.0, self._end - now)) + weight * log1p(seconds_left))
        self._end = now + steady
        return steady

"""Live progress on standard error: one redrawn display on a terminal, plain lines elsewhere."""

from collections import deque
from collections.abc import Mapping
from time import monotonic
from typing import Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from acts_analysis.support.stage import Stage

LINE_INTERVAL = 10.0
RATE_WINDOW = 30.0
_STATES = {"running": "running", "loading": "loading", "pending": "waiting for resources"}

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def note(message: str) -> None:
    _console.print(printable(message), soft_wrap=True)


def printable(text: str) -> str:
    """Spell out the control characters of model and user text, so that it cannot drive a terminal."""
    return text.translate(_CONTROL)


_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def describe_stage(stage: Stage, *more: str) -> str:
    """Give a stage on one line, with `more` after its rate."""
    parts = [f"{stage.done:,}/{stage.total:,} {stage.noun}" + (f" ({stage.failed:,} failed)" if stage.failed else "")]
    if stage.tokens_per_second is not None:
        parts.append(f"{stage.tokens_per_second:,.0f} tokens/s")
    parts += more
    if stage.seconds_left is not None:
        parts.append(f"{clock(stage.seconds_left)} left")
    if states := [f"{count} {words}" for state, words in _STATES.items() if (count := stage.replicas.get(state))]:
        parts.append(f"replicas: {', '.join(states)}")
    return " | ".join(parts)


class Progress:
    def __init__(self, total: int, done: int = 0, noun: str = "samples") -> None:
        self.total, self.done, self.decoded = total, done, 0
        self._noun, self._done_before, self._failed, self._saved = noun, done, 0, 0
        self._history: deque[tuple[float, int]] = deque()
        self._rate: float | None = None
        self._seconds_left: float | None = None
        self._replicas: dict[str, int] = {}
        self._started = self._shown = monotonic()
        self._idle, self._loading_s = False, 0.0  # while no replica has its model
        self._next_draw = monotonic() + (0 if _console.is_terminal else 3)
        self._live = Live(console=_console, auto_refresh=False, transient=True) if _console.is_terminal else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
        self._replicas, self._seconds_left = {}, None
        took = f"{monotonic() - self._started - self._loading_s:.1f} s"
        note(f"{self._line()} | {took}" + (f", and {self._loading_s:.1f} s to load" if self._loading_s else ""))

    def count(self, *, done: int, failed: int = 0, saved: int = 0) -> None:
        """`done` includes `failed`, and `saved` is the tokens that sharing has saved."""
        self.done += done
        self._failed += failed
        self._saved += saved

    def left_at_this_pace(self) -> float | None:
        """Give the seconds that the rest will take, if each result takes as long as those so far."""
        made = self.done - self._done_before
        return (monotonic() - self._started) / made * (self.total - self.done) if made else None

    def show(self, replicas: Mapping[Any, int], seconds_left: float | None) -> None:
        """`replicas` are counted by state."""
        now = monotonic()
        was_idle, self._idle = self._idle, bool(replicas) and "running" not in replicas
        self._loading_s += now - self._shown if was_idle or self._idle else 0.0
        self._shown, self._replicas, self._seconds_left = now, dict(replicas), seconds_left
        if (self._history or not self._idle) and (not self._history or now - self._history[-1][0] > 0.2):
            self._history.append((now, self.decoded))
            while now - self._history[0][0] > RATE_WINDOW and len(self._history) > 2:
                self._history.popleft()
            start, first = self._history[0]
            self._rate = (self.decoded - first) / (now - start) if self.decoded and now > start else None
        if now < self._next_draw:
            return
        self._next_draw = now + (0.2 if self._live else LINE_INTERVAL)
        if self._live:
            self._live.update(Group(ProgressBar(self.total, self.done), Text(), Text(self._line())), refresh=True)
        else:
            note(self._line())

    def stage(self) -> Stage:
        """Another thread may call this."""
        return Stage(
            noun=self._noun,
            done=self.done,
            failed=self._failed,
            total=self.total,
            tokens_per_second=self._rate,
            seconds_left=self._seconds_left,
            replicas=self._replicas,
        )

    def _line(self) -> str:
        return describe_stage(self.stage(), *([f"{self._saved:,} tokens saved by sharing"] if self._saved > 0 else []))

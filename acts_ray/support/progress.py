"""Live progress on standard error: one redrawn display on a terminal, plain lines elsewhere."""

from collections import deque
from time import monotonic
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

LINE_INTERVAL = 10.0
RATE_WINDOW = 30.0

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def note(message: str) -> None:
    _console.print(printable(message), soft_wrap=True)


def printable(text: str) -> str:
    """Spell out the control characters of model and user text, so that it cannot drive a terminal."""
    return text.translate(_CONTROL)


_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


class Progress:
    note = staticmethod(note)

    def __init__(self, total: int, done: int = 0, noun: str = "samples") -> None:
        self.total, self.done, self.failed, self.decoded, self.saved = total, done, 0, 0, 0
        self._noun, self._done_before, self._finished_tokens = noun, done, 0
        self._history: deque[tuple[float, int]] = deque()
        self._working_since: float | None = None
        self._replicas = ""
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
        self._replicas = ""
        took = f"{monotonic() - self._started - self._loading_s:.1f} s"
        note(f"{self._line()} | {took}" + (f", and {self._loading_s:.1f} s to load" if self._loading_s else ""))

    def count(self, rows: pa.Table, traces: pa.Table) -> None:
        self.done += len(rows)
        self.failed += len(rows) - rows["error"].null_count
        if "sampled_tokens" in rows.column_names:
            decoded = _sum(traces["decoded_tokens"])
            self._finished_tokens += decoded
            self.saved += _sum(rows["sampled_tokens"]) - decoded

    def show(self, ready: int = 0, loading: int = 0, pending: int = 0) -> None:
        now = monotonic()
        was_idle, self._idle = self._idle, bool(loading or pending) and not ready
        self._loading_s += now - self._shown if was_idle or self._idle else 0.0
        self._shown = now
        if self._working_since is None and not self._idle:
            self._working_since = now
        if self._working_since is not None and (not self._history or now - self._history[-1][0] > 0.2):
            self._history.append((now, self.decoded))
            while now - self._history[0][0] > RATE_WINDOW and len(self._history) > 2:
                self._history.popleft()
        if now < self._next_draw:
            return
        states = (ready, "running"), (loading, "loading"), (pending, "waiting for resources")
        self._replicas = ", ".join(f"{count} {state}" for count, state in states if count)
        self._next_draw = now + (0.2 if self._live else LINE_INTERVAL)
        if self._live:
            self._live.update(Group(ProgressBar(self.total, self.done), Text(), Text(self._line())), refresh=True)
        else:
            note(self._line())

    def _line(self) -> str:
        parts = [f"{self.done:,}/{self.total:,} {self._noun}" + (f" ({self.failed:,} failed)" if self.failed else "")]
        if len(self._history) > 1 and self.decoded:
            (start, first), (end, last) = self._history[0], self._history[-1]
            parts.append(f"{(last - first) / (end - start):,.0f} tokens/s")
        if self.saved > 0:
            parts.append(f"{self.saved:,} tokens saved by sharing")
        # While most tokens belong to unfinished units, the pace of samples is several times too slow.
        settled = not self._finished_tokens or self._finished_tokens >= 0.75 * self.decoded
        if self._working_since and settled and self._done_before < self.done < self.total:
            pace = (monotonic() - self._working_since) / (self.done - self._done_before)
            minutes, seconds = divmod(round(pace * (self.total - self.done)), 60)
            parts.append(f"{minutes // 60}:{minutes % 60:02}:{seconds:02} left")
        if self._replicas:
            parts.append(f"replicas: {self._replicas}")
        return " | ".join(parts)


def _sum(column: pa.ChunkedArray) -> int:
    return pc.sum(column).as_py() or 0

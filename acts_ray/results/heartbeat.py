"""Repeats a small write to a run for as long as its driver works."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from acts_ray.support.errors import ActsError


@contextmanager
def heartbeat(write: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `write` that often, on a thread that has ended by the time the block is left."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(seconds):
            with suppress(OSError, ActsError):  # the next commit meets the same fault, and reports it
                write()

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

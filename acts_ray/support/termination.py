"""Makes SIGTERM, which `ray job stop` and Kubernetes send, stop a run as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(SystemExit):
    """Ends the process with the code that a shell gives for SIGTERM."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """On SIGTERM the block is interrupted, so that it commits on its way out. Then this raises `Terminated`."""
    received = False

    def interrupt(*_: object) -> None:
        nonlocal received
        if not received:  # a second signal must not cut the commit short
            received = True
            raise KeyboardInterrupt  # Ray's blocking calls pass on this exception and no other

    with sigterm_handler_kept():
        if _is_main_thread():
            signal.signal(signal.SIGTERM, interrupt)
        try:
            yield
        except (KeyboardInterrupt, SystemExit) as stop:
            # While Ray starts, its own handler is in force, which exits with the signal's number.
            if received or (isinstance(stop, SystemExit) and stop.code == signal.SIGTERM):
                raise Terminated from None
            raise


@contextmanager
def sigterm_handler_kept() -> Iterator[None]:
    """Undo whatever the block does to the handler. Ray installs one that prints a native stack and exits."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if _is_main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()

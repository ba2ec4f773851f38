"""Runs the steps that may never return: symbolic comparisons and users' graders."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from acts_ray.support.hashing import digest


class Fault(NamedTuple):
    message: str
    runaway: bool  # it ran out of time or memory, so the answer is wrong; otherwise the grader is at fault


class StepError(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


class Guard:
    """Names each step before it starts, so that whoever sees this process die knows which one to skip next time."""

    def __init__(self, timeout: float = 0.0, announce: Callable[[str | None], None] = lambda step: None) -> None:
        self.timeout = timeout  # CPU seconds; 0 is no limit
        self.announce = announce
        self.faults: dict[str, Fault] = {}

    @contextmanager
    def step(self, *identity: str) -> Iterator[None]:
        name = digest(*identity)
        if name in self.faults:
            raise StepError(self.faults[name])
        self.announce(name)
        # SIGPROF has no handler, so the kernel ends the process even inside a C loop, where no handler would run.
        signal.setitimer(signal.ITIMER_PROF, self.timeout)
        try:
            yield
        except MemoryError:
            self.faults[name] = Fault("the comparison ran out of memory", runaway=True)
            raise StepError(self.faults[name]) from None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.announce(None)

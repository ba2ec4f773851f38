"""Grades in a child process, so that a comparison that hangs or crashes costs one verdict and no more."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Self

from acts_ray.grading.guard import Fault
from acts_ray.grading.records import Submission, Verdict, ungraded
from acts_ray.support.errors import describe

BATCH = 512
WALL_FACTOR = 20  # a step that uses no CPU, as on a dead connection, gets this many timeouts by the clock
WALL_FLOOR_S = 10.0
PATIENCE_S = 600.0  # for all that is not a step: start-up, imports, reading answers


class _Child:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "acts_ray.grading.worker", str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a user's grader prints must not mix with JSON on standard output
                pass_fds=[theirs.fileno()],
                # One thread, since the timeout counts the CPU time of all.
                env={**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )

    def receive(self, seconds: float) -> Any:
        if not self.connection.poll(seconds):
            raise TimeoutError(f"no reply in {seconds:g} s")
        return self.connection.recv()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


class GradingProcess:
    """`timeout` is the CPU time, in seconds, of one comparison. `import_path` is the folder of a user's grader."""

    def __init__(self, import_path: str | None = None, timeout: float = 5.0) -> None:
        if not timeout > 0:
            raise ValueError(f"timeout must be positive, got {timeout!r}")
        self.import_path = import_path
        self.timeout = timeout
        self._child: _Child | None = None
        self._faults: dict[str, Fault] = {}  # the steps that killed a child; later ones skip them
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the child. A later `grade` starts another."""
        child, self._child = self._child, None
        if child:
            child.kill()

    def grade(self, submissions: Iterable[Submission]) -> list[Verdict]:
        """One verdict for each submission, in order. A fault is reported in its verdict, never raised."""
        waiting = list(submissions)
        verdicts: list[Verdict] = []
        size = BATCH
        with self._lock:
            while batch := waiting[len(verdicts) : len(verdicts) + size]:
                try:
                    child = self._start()
                except (OSError, EOFError) as error:
                    self.close()
                    message = f"the grading process did not start: {describe(error)}"
                    return verdicts + [ungraded(submission, message) for submission in waiting[len(verdicts) :]]
                problem = self._exchange(child, batch, verdicts)
                if problem and size == 1:
                    verdicts.append(ungraded(batch[0], problem))
                    size = BATCH
                elif problem:
                    size = 1  # go on singly, to find the submission at fault
        return verdicts

    def _start(self) -> _Child:
        if self._child is None or self._child.process.poll() is not None:
            self.close()
            self._child = _Child()
            self._child.connection.send((self.import_path, self.timeout))
            self._child.receive(PATIENCE_S)
        return self._child

    def _exchange(self, child: _Child, batch: list[Submission], verdicts: list[Verdict]) -> str | None:
        """Add verdicts until the batch is done or the child is lost. Returns a problem that no step explains."""
        goal, step = len(verdicts) + len(batch), None
        try:
            child.connection.send((list(map(vars, batch)), self._faults))
            while len(verdicts) < goal:
                wall = max(WALL_FACTOR * self.timeout, WALL_FLOOR_S) if step else PATIENCE_S
                finished, step = child.receive(wall)
                verdicts.extend(Verdict(**fields) for fields in finished)
        except Exception as error:
            fault = self._diagnose(child, error)
            if step is None:
                return fault.message
            self._faults[step] = fault
        finally:
            if len(verdicts) < goal:  # also on an interrupt, or the next batch would read this one's replies
                self.close()
        return None

    def _diagnose(self, child: _Child, error: Exception) -> Fault:
        if isinstance(error, TimeoutError):
            return Fault(f"the comparison timed out and was killed: {error}", runaway=True)
        if not isinstance(error, EOFError | OSError):
            return Fault(f"cannot grade this submission: {describe(error)}", runaway=False)
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(WALL_FLOOR_S)
        if child.process.returncode == -signal.SIGPROF:
            return Fault(f"the comparison timed out and was killed after {self.timeout:g} s of CPU time", runaway=True)
        return Fault(f"the grader crashed with exit status {child.process.returncode}", runaway=False)

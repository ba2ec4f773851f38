"""The child of a `GradingProcess`. It sends pairs of (finished verdicts, the step it is now in or None)."""

import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from acts_ray.grading.guard import Guard
from acts_ray.grading.records import Submission, Verdict
from acts_ray.grading.verdicts import Examiner

MEMORY_BYTES = 4 << 30


def main(descriptor: int, parent: int) -> None:
    os.set_inheritable(descriptor, False)
    _limit_self(parent)
    connection = Connection(descriptor)
    finished: list[Verdict] = []

    def report(step: str | None) -> None:
        connection.send((list(map(vars, finished)), step))
        finished.clear()

    import_path, timeout = connection.recv()
    guard = Guard(timeout, report)
    examiner = Examiner(guard, import_path)
    report(None)
    while True:
        submissions, faults = connection.recv()
        guard.faults.update(faults)
        for fields in submissions:
            verdict = examiner.grade(Submission(**fields))
            finished.append(verdict)
        report(None)


def _limit_self(parent: int) -> None:
    # Masks and ignored signals are inherited from whichever thread started this process.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    # These reach the parent too, which may still want its last batch.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(ValueError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main(int(sys.argv[1]), int(sys.argv[2]))

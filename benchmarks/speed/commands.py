"""Runs commands as a user would, each in a new process, and times them."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from acts_ray.results.status import Status, read_status

_LAST_PROGRESS = re.compile(r"[\d,]+ samples .*\| ([\d.]+) s, and ([\d.]+) s to load")


@dataclass(frozen=True)
class Command:
    seconds: float
    lines: list[tuple[float, str]]  # what it printed, and when
    peak: int  # bytes, of the process or of the largest child that it waited for


@dataclass(frozen=True)
class Run:
    command: Command
    status: Status
    working: float  # seconds from a loaded replica to the last commit
    loading: float


def timed(
    arguments: Sequence[object], environment: Mapping[str, str | None] | None = None, *, may_stop: bool = False
) -> Command:
    """A variable that is None is taken away. With `may_stop`, it is no failure to reach a limit."""
    start, variables = perf_counter(), {**os.environ, "PYTHONUNBUFFERED": "1", **(environment or {})}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={name: value for name, value in variables.items() if value is not None},
    ) as process:
        assert process.stdout
        lines = [(perf_counter() - start, line.rstrip()) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and not (may_stop and any("limits." in line for _, line in lines)):
        raise SystemExit("\n".join([*(line for _, line in lines[-30:]), f"failed: {arguments}"]))
    return Command(perf_counter() - start, lines, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def acts(verb: str, job: Mapping[str, Any], *arguments: object, may_stop: bool = False) -> Command:
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "job.yaml")).write_text(json.dumps(job))
        return timed(["-m", "acts_ray", verb, file, *arguments], may_stop=may_stop)


def run(job: Mapping[str, Any], *arguments: object, out: Path | None = None, may_stop: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        command = acts("run", job, "--out", out or scratch, *arguments, may_stop=may_stop)
        found = next(filter(None, (_LAST_PROGRESS.search(line) for _, line in command.lines)))
        return Run(command, read_status(out or scratch), float(found[1]), float(found[2]))

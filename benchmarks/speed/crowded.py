"""A small real run through Ray on a quiet machine, and while other processes keep every core busy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.speed.commands import run
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting, shipped

INSTANCES = 24


def _seconds(setting: Setting, rivals: int) -> float:
    with ExitStack() as stack:
        for _ in range(rivals):
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(rival.kill)
        job = shipped("quickstart") | {"models": setting.entry(engine="torch", profile="plain")}
        return run(job, "--no-report", "--limit", INSTANCES).command.seconds


def measure(setting: Setting) -> Iterator[Figure]:
    quiet, busy = side_by_side(setting.rounds, *(partial(_seconds, setting, n) for n in (0, os.cpu_count() or 1)))
    found = f"{ratio(quiet, busy)} of its speed: {spread(busy)} s against {spread(quiet)}"
    yield Figure("A small run from command to exit, beside a busy process for each core", found, "0.33")

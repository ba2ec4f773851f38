"""Sixteen sim replicas with sixteen times the work, against one."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from time import perf_counter
from typing import Any

from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.runs.decode import decode
from acts_ray.runs.plan import make_plan
from acts_ray.runtime.connection import connected
from acts_ray.runtime.launcher import RayLauncher
from acts_ray.runtime.messages import Delivery
from acts_ray.runtime.pool import Handle
from acts_ray.runtime.ray_pool import RayPool
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting

REPLICAS, BATCH, STEP_S = 16, 8, 0.015


class _TimedPool(RayPool):
    """No replica gets work until all have loaded. The clocks start once each has warmed up, by grading a unit."""

    def __init__(self, size: int) -> None:
        super().__init__({})
        self._wanted, self._loaded, self._warm = size, set[Handle](), set[Handle]()
        self.tokens, self.started, self.ended = 0, 0.0, 0.0

    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        for handle, reply in super().collect(handles):
            assert isinstance(reply, Delivery), reply
            if len(self._warm) < self._wanted:
                self.started = perf_counter()
            else:
                self.ended = perf_counter()
                self.tokens += reply.decoded - handle.decoded
            if reply.max_batch:
                self._loaded.add(handle)
            if reply.finished:
                self._warm.add(handle)
            yield handle, reply if len(self._loaded) == self._wanted else reply._replace(max_batch=0)


def heavy_tailed(replicas: int) -> float:
    """Give the tokens a second of each replica."""
    options = {"think_length": 40, "spread": 1.0, "answer_length": 1, "step_time": STEP_S}
    job = {
        "models": {"id": "sim", "max_batch": BATCH, "options": options},
        "tasks": {"name": "modarith", "depth": 2, "limit": 400},
        "budget": {"think": 400, "answer": 16},
        "seeds": replicas,
    }
    return _speed(job, replicas) / replicas


def _speed(job: dict[str, Any], replicas: int) -> float:
    """Below `acts run`, which has no way to wait until every replica has loaded."""
    plan, pool = make_plan(job | {"replicas": replicas}), _TimedPool(replicas)
    with tempfile.TemporaryDirectory() as out, RayLauncher(plan.inputs) as launcher, redirect_stderr(StringIO()):
        folder, launcher._pool = RunFolder(out), lambda: pool
        decode(plan, folder, Backlog(plan, folder), launcher)
    return pool.tokens / (pool.ended - pool.started)


def measure(setting: Setting) -> Iterator[Figure | str]:
    with connected():
        alone, each = side_by_side(setting.rounds, partial(heavy_tailed, 1), partial(heavy_tailed, REPLICAS))
    yield Figure(f"Each of {REPLICAS} replicas against one alone", f"{ratio(each, alone)} of its speed", "0.90")
    yield f"tokens a second for each: {spread(each)} against {spread(alone)}; a full batch gives {BATCH / STEP_S:.0f}"

"""Sixteen sim replicas with sixteen times the work, against one; and what replicas and tokens cost the driver."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from time import perf_counter, process_time
from typing import Any, NamedTuple

from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.runs.decode import decode
from acts_ray.runs.plan import make_plan
from acts_ray.runtime.connection import connected
from acts_ray.runtime.launcher import RayLauncher
from acts_ray.runtime.messages import Delivery
from acts_ray.runtime.pool import Handle
from acts_ray.runtime.ray_pool import RayPool
from benchmarks.speed.rounds import ratio, side_by_side, spread
from benchmarks.speed.setting import Setting, shipped

REPLICAS, BATCH, STEP_S = 16, 8, 0.015


class Cost(NamedTuple):
    tokens: int
    seconds: float
    cpu: float  # the driver's, over all its threads
    calls: int
    stored: float  # bytes for each token


class _TimedPool(RayPool):
    """No replica gets work until all have loaded. The clocks start once each has warmed up, by grading a unit."""

    def __init__(self, size: int) -> None:
        super().__init__({})
        self._wanted, self._loaded, self._warm = size, set[Handle](), set[Handle]()
        self.calls, self.tokens, self.started, self.ended = 0, 0, (0.0, 0.0), 0.0

    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        for handle, reply in super().collect(handles):
            assert isinstance(reply, Delivery), reply
            if len(self._warm) < self._wanted:
                self.started = perf_counter(), process_time()
            else:
                self.calls, self.ended = self.calls + 1, perf_counter()
                self.tokens += reply.decoded - handle.decoded
            if reply.max_batch:
                self._loaded.add(handle)
            if reply.finished:
                self._warm.add(handle)
            yield handle, reply if len(self._loaded) == self._wanted else reply._replace(max_batch=0)


def heavy_tailed(replicas: int) -> Cost:
    options = {"think_length": 40, "spread": 1.0, "answer_length": 1, "step_time": STEP_S}
    job = {
        "models": {"id": "sim", "max_batch": BATCH, "options": options},
        "tasks": {"name": "modarith", "depth": 2, "limit": 400},
        "budget": {"think": 400, "answer": 16},
        "seeds": replicas,
    }
    return _cost(job, replicas)


def long_traces() -> Cost:
    model = {"id": "sim", "max_batch": 32, "options": {"think_length": 3000, "answer_length": 200, "spike_rate": 0.002}}
    return _cost(shipped("acts-table5") | {"models": model, "tasks": {"name": "modarith", "limit": 300}}, 1)


def _cost(job: dict[str, Any], replicas: int) -> Cost:
    """Below `acts run`, which has no way to wait until every replica has loaded."""
    plan, pool = make_plan(job | {"replicas": replicas}), _TimedPool(replicas)
    with tempfile.TemporaryDirectory() as out, RayLauncher(plan.inputs) as launcher, redirect_stderr(StringIO()):
        folder, launcher._pool = RunFolder(out), lambda: pool
        decode(plan, folder, Backlog(plan, folder), launcher)
        stored = sum(map(folder.size, folder.parts("samples") + folder.parts("traces")))
        return Cost(
            tokens=pool.tokens,
            seconds=pool.ended - pool.started[0],
            cpu=process_time() - pool.started[1],
            calls=pool.calls,
            stored=stored / launcher.meter.usage.total("decoded_tokens"),
        )


def measure(setting: Setting) -> Iterator[str]:
    with connected():
        sides = partial(heavy_tailed, 1), partial(heavy_tailed, REPLICAS), long_traces
        one, many, long = side_by_side(setting.rounds, *sides)
    alone, each = [c.tokens / c.seconds for c in one], [c.tokens / c.seconds / REPLICAS for c in many]
    yield f"efficiency {ratio(each, alone)}; the target is 0.90"
    yield f"tokens a second for each: {spread(each)} against {spread(alone)}; a full batch gives {BATCH / STEP_S:.0f}"
    yield f"the driver's CPU time: {spread((1e3 * c.cpu / c.calls for c in many), '.1f')} ms for each call to a replica"
    yield (
        f"with Table 5's budgets: {spread((1e6 * c.cpu / c.tokens for c in long), '.2f')} µs of it, and "
        f"{spread((c.stored for c in long), '.1f')} stored bytes, for each decoded token"
    )

"""Sixteen sim replicas with sixteen times the work, against one; and what replicas and tokens cost the driver."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from time import perf_counter, process_time
from typing import Any, NamedTuple

from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.results.writer import Writer
from acts_ray.runs.plan import make_plan
from acts_ray.runtime import cluster
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.ray_pool import Pool
from acts_ray.runtime.samples import SampleSetup
from acts_ray.runtime.scheduler import Scheduler
from acts_ray.support.progress import Progress
from benchmarks.speed.rounds import ratio, side_by_side, spread
from benchmarks.speed.setting import Setting, shipped

REPLICAS, BATCH, STEP_S = 16, 8, 0.015


class Cost(NamedTuple):
    tokens: int
    seconds: float
    cpu: float  # the driver's, over all its threads
    calls: int
    stored: int  # bytes


class _CountingPool(Pool):
    calls = 0

    def send(self, *arguments: Any) -> None:
        self.calls += 1
        super().send(*arguments)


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
    plan = make_plan(job)
    (model,), (group,) = plan.models, plan.groups
    setup = SampleSetup(model.spec, model.chat_format.profile, sorted({config.method for config in group.configs}), {})
    pool, progress = _CountingPool(setup, cluster.Allotment(replicas, replicas, 0)), Progress(plan.samples)
    progress.show = lambda *_, **__: None
    with tempfile.TemporaryDirectory() as out:
        folder = RunFolder(out)
        backlog, writer = Backlog(plan, folder), Writer(folder, {})
        with Scheduler(pool, writer, progress, plan.job.timeouts) as scheduler:
            warm_up = cycle(backlog.work(group))
            while sum(handle.decoded > 0 for handle in pool.handles) < replicas:
                scheduler.run(WorkQueue(islice(warm_up, replicas), replicas), last=False)
            before = progress.decoded, perf_counter(), process_time(), pool.calls
            scheduler.run(WorkQueue(backlog.work(group), backlog.units(group)), last=False)
            writer.commit()
            after = progress.decoded, perf_counter(), process_time(), pool.calls
        stored = sum(map(folder.size, folder.parts("samples") + folder.parts("traces")))
    return Cost(*(end - start for start, end in zip(before, after, strict=True)), stored)


def measure(setting: Setting) -> Iterator[str]:
    with cluster.connected():
        sides = partial(heavy_tailed, 1), partial(heavy_tailed, REPLICAS), long_traces
        one, many, long = side_by_side(setting.rounds, *sides)
    alone, each = [c.tokens / c.seconds for c in one], [c.tokens / c.seconds / REPLICAS for c in many]
    yield f"efficiency {ratio(each, alone)}; the target is 0.90"
    yield f"tokens a second for each: {spread(each)} against {spread(alone)}; a full batch gives {BATCH / STEP_S:.0f}"
    yield f"the driver's CPU time: {spread((1e3 * c.cpu / c.calls for c in many), '.1f')} ms for each call to a replica"
    yield (
        f"with Table 5's budgets: {spread((1e6 * c.cpu / c.tokens for c in long), '.2f')} µs of it, and "
        f"{spread((c.stored / c.tokens for c in long), '.1f')} stored bytes, for each decoded token"
    )

"""What a thousand GPUs would cost their driver. It and its writers are real; replicas repeat recorded results."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from itertools import count, cycle, islice
from time import process_time, thread_time
from types import SimpleNamespace
from typing import Any, NamedTuple

import psutil
import ray

from acts_analysis.io.schemas import SAMPLES, TRACES
from acts_ray.decoding.decoder import IDLE
from acts_ray.decoding.runner import Occupancy
from acts_ray.grading import GradingProcess
from acts_ray.job.plan import Plan
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.runs.decode import decode, setup_of
from acts_ray.runs.plan import make_plan
from acts_ray.runtime.launcher import RayLauncher
from acts_ray.runtime.messages import Delivery, Order, pack
from acts_ray.runtime.pool import Handle
from acts_ray.runtime.ray_pool import POLLS_A_SECOND, RayPool
from acts_ray.runtime.worker import Output
from benchmarks.speed.rounds import Figure, spread
from benchmarks.speed.setting import Setting, shipped

GPUS, RATE, BATCH = 1000, 5000, 64
CALL_TOKENS = RATE * GPUS // POLLS_A_SECOND  # that a replica decodes between two calls
WARM_CALLS, CALLS = 600, 1500  # with tokens


class Cost(NamedTuple):
    """In cores, for all the GPUs."""

    scheduling: float  # the driver's main thread
    driver: float  # all its threads, Ray's too
    writers: float
    stored: float  # bytes a second


def _record(plan: Plan, folder: RunFolder) -> list[Delivery]:
    """Give deliveries of a real worker in its stride. Half of them have what all its traces have gained in 10 s."""
    worker, deliveries = setup_of(plan.models[0], plan.groups).load([IDLE, 0]), []
    units = enumerate(Backlog(plan, folder).work(plan.groups[0]))
    with GradingProcess() as grader:
        for number in range(20):
            output, goal = Output(), worker.decoded + CALL_TOKENS
            while worker.decoded < goal:
                wanted = islice(units, BATCH - worker.occupancy().waiting)
                output.extend(worker.finish(worker.step([worker.prepare(*unit) for unit in wanted]), grader))
            if number % 2:
                output.extend(worker.save(older_than=0))
            contents = vars(output) | {"rows": pack(output.rows, SAMPLES), "traces": pack(output.traces, TRACES)}
            state = {"node": "here", "age": 0.0, "max_batch": BATCH, "fault": None, "halt": None, "has_left": False}
            deliveries.append(Delivery(number=0, decoded=0, decoding=True, occupancy=Occupancy(), **state, **contents))
    return deliveries[10:]


@ray.remote(max_concurrency=GPUS)
class _Parrot:
    """Stands for all the replicas, and answers for each as late as it would."""

    def __init__(self, deliveries: Sequence[Delivery]) -> None:
        self._deliveries, self._replicas = cycle(deliveries), {}

    async def exchange(self, name: str, order: Order, seconds: float) -> Delivery:
        own = self._replicas.setdefault(name, SimpleNamespace(held=[], numbers=count(1), decoded=0))
        own.held += [ticket for ticket, _ in order.units]
        given = next(self._deliveries)
        if own.held:
            finished, own.held = own.held[: len(given.finished)], own.held[len(given.finished) :]
            grown = [(ticket, segments) for ticket, (_, segments) in zip(own.held, given.grown, strict=False)]
            given, own.decoded = given._replace(finished=finished, grown=grown), own.decoded + CALL_TOKENS
            await asyncio.sleep(seconds)
        else:
            given = given._replace(finished=[], grown=[], rows=b"", traces=b"")
        return given._replace(number=next(own.numbers), decoded=own.decoded, occupancy=Occupancy(running=len(own.held)))


class _Enough(Exception):
    pass


class _ParrotPool(RayPool):
    def __init__(self, parrot: Any, folder: RunFolder) -> None:
        super().__init__({})
        self._parrot, self._folder, self._calls = parrot, folder, 0
        self.marks: list[Cost] = []

    def send(self, handle: Handle, order: Order) -> None:
        handle.call = self._parrot.exchange.remote(handle.name, order, GPUS / POLLS_A_SECOND)

    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        for handle, reply in super().collect(handles):
            assert isinstance(reply, Delivery), reply
            self._calls += reply.decoded > handle.decoded
            if self._calls == WARM_CALLS + CALLS * len(self.marks):
                self._mark()
            yield handle, reply

    def release(self, handles: Sequence[Handle], *, hurry: bool = False) -> None:
        """They have no processes."""

    def _start(self, *_: object) -> None:
        """Nor is one started."""

    def _mark(self) -> None:
        """Each mark comes after a commit, so that all that was received between two has been paid for."""
        self.commit()
        titles = psutil.Process().children(recursive=True)
        writers = sum(sum(each.cpu_times()[:2]) for each in titles if "PartStorer" in "".join(each.cmdline()))
        stored = sum(map(self._folder.size, self._folder.parts("samples") + self._folder.parts("traces")))
        self.marks.append(Cost(thread_time(), process_time(), writers, stored))
        if len(self.marks) == 2:
            raise _Enough


def _cost() -> Cost:
    model = {
        "id": "sim",
        "max_batch": BATCH,
        "options": {"think_length": 3000, "answer_length": 200, "spike_rate": 0.002},
    }
    job = shipped("acts-table5") | {"models": model, "tasks": {"name": "modarith", "size": 2000}, "seeds": 100}
    plan = make_plan(job | {"replicas": GPUS})
    with tempfile.TemporaryDirectory() as out, RayLauncher(plan.inputs) as launcher, redirect_stderr(StringIO()):
        launcher.check(weights=False)
        folder, run = RunFolder(out), launcher.run
        pool = _ParrotPool(_Parrot.remote(_record(plan, folder)), folder)

        def run_with_parrots(assignments: Any, sink: Any, progress: Any) -> None:
            pool.commit = getattr(sink, "commit", None)
            run(assignments, sink, progress)

        launcher._pool, launcher.run = lambda: pool, run_with_parrots
        with suppress(_Enough):
            decode(plan, folder, Backlog(plan, folder), launcher)
    seconds = CALLS / POLLS_A_SECOND  # in which the GPUs would make those calls
    return Cost(*((after - before) / seconds for before, after in zip(*pool.marks, strict=True)))


def measure(setting: Setting) -> Iterator[Figure | str]:
    scheduling, driver, writers, stored = zip(*(_cost() for _ in range(setting.rounds)), strict=True)
    work = f"GPUs at {RATE:,} tokens a second that the driver's one scheduling thread can feed"
    yield Figure(work, spread(GPUS / cores for cores in scheduling), f"{GPUS:,}")
    cores = f"{spread(driver, '.1f')} for the driver, and {spread(writers, '.1f')} for its writers"
    yield Figure(f"Cores that {GPUS:,} of them take on the driver's node", cores)
    yield f"{spread(each / 1e6 for each in stored)} MB a second go to storage"

"""How busy several sim models keep a cluster's logical GPUs. Ray, the scheduler and Parquet are real."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import partial
from io import StringIO
from time import perf_counter
from typing import Any

import ray

import acts_ray
from acts_ray.results.meter import HOUR
from acts_ray.results.status import Status
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting

GPUS, BATCH, STEP_S, LOAD_S = 16, 8, 0.05, 10
LENGTHS = [40, 60, 80, 100, 150, 200, 280, 400]  # the checkpoints' median thinking


def checkpoints(lengths: Sequence[int], instances: int) -> dict[str, Any]:
    def model(step: int, length: int) -> dict[str, Any]:
        options = {"think_length": length, "answer_length": 1, "step_time": STEP_S, "load_time": LOAD_S}
        return {"id": "sim", "name": f"step-{step}", "gpus": 1, "max_batch": BATCH, "options": options}

    return {
        "models": [model(step, length) for step, length in enumerate(lengths)],
        "tasks": {"name": "modarith", "size": instances},
        "budget": {"think": 600, "answer": 16},
    }


@contextmanager
def logical_gpus(count: int) -> Iterator[None]:
    with ray.init("local", num_gpus=count, include_dashboard=False, log_to_driver=False, logging_level="ERROR"):
        yield


def _run(job: dict[str, Any]) -> tuple[float, Status]:
    """The time is that of the whole call, from planning to the last commit."""
    with tempfile.TemporaryDirectory() as out, redirect_stderr(StringIO()):
        start = perf_counter()
        status = acts_ray.run(job, out=out, report=False)
        assert status.samples_done == status.samples_planned
        return perf_counter() - start, status


def busy(setting: Setting) -> Iterator[Figure | str]:
    with logical_gpus(GPUS):
        runs = [_run(checkpoints(LENGTHS, 1000)) for _ in range(setting.rounds)]

    def share(gpu_seconds: Callable[[Status], float]) -> str:
        return spread((gpu_seconds(status) / (GPUS * seconds) for seconds, status in runs), ".1%")

    working = share(lambda status: HOUR * (status.gpu_hours - status.loading_gpu_hours))
    yield Figure("GPU time that loaded replicas held", working, "90%")
    yield f"loading took {share(lambda status: HOUR * status.loading_gpu_hours)}"
    yield f"the tokens would fill every batch for {share(lambda status: status.decoded_tokens * STEP_S / BATCH)}"
    loads = spread(sum(model.loads for model in status.models) for _, status in runs)
    yield f"{loads} loads of {len(LENGTHS)} models, in {spread(seconds for seconds, _ in runs)} s"


def small(setting: Setting) -> Iterator[Figure | str]:
    """The one model is the slowest of the three."""
    with logical_gpus(4):
        _run(checkpoints([1], 1))
        sides = (partial(_run, checkpoints(lengths, 8)) for lengths in ([400], [400, 390, 380]))
        one, three = ([seconds for seconds, _ in runs] for runs in side_by_side(setting.rounds, *sides))
    yield Figure("Three small models against the slowest alone", f"{ratio(three, one)} times its time", "1.3")
    yield f"{spread(three)} s against {spread(one)} s"

"""What a node's loss costs, with and without a notice. A sim replica has 12 long traces, and another node is free."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from acts_analysis.io.usage import read_pulse
from acts_ray.results.meter import HOUR
from acts_ray.results.status import read_status
from acts_ray.runtime.replica import SAVE_S
from benchmarks.speed.rounds import Figure, side_by_side, spread
from benchmarks.speed.setting import Setting
from tests.clusters.nodes import Cluster, until

JOB = {
    "models": {"id": "sim", "gpus": 1, "options": {"think_length": 8000, "spread": 0.05, "step_time": 0.005}},
    "tasks": {"name": "modarith", "limit": 12},
    "budget": {"think": 12_000, "answer": 32},
    "replicas": 1,
}


class Loss(NamedTuple):
    tokens: int  # that were wasted
    seconds: float  # that the replica takes to decode so many
    share: float  # of the job's tokens
    pause: float  # seconds from the fault until another replica decoded


def _lose_a_node(*, notice: bool) -> Loss:
    with tempfile.TemporaryDirectory() as name, Cluster() as cluster:
        (job := Path(name, "job.yaml")).write_text(json.dumps(JOB))
        out, joined = Path(name, "run"), {"RAY_ADDRESS": cluster.start(1, 1).address}
        command = [sys.executable, "-m", "acts_ray", "run", job, "--out", out, "--no-report"]
        driver = cluster.spawn("client", *command, environment=joined)

        def loads() -> int:
            return (pulse := read_pulse(out)) and pulse.usage.total("loads")

        until(lambda: list(out.glob("traces/*.parquet")), "a first save")
        time.sleep(2 * SAVE_S - 2)  # nearly the worst moment, which is just before a save
        node, fault = cluster.replicas()[0].node, time.monotonic()
        if notice:
            reason = ["--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=spot"]
            cluster.run("ray", "drain-node", "--address", cluster.address, "--node-id", cluster.node_id(node), *reason)
        else:
            cluster.kill_worker(node)
        until(lambda: loads() == 2, "the next replica")
        pause = time.monotonic() - fault
        assert driver.wait(300) == 0, driver.log.read_text()
        status = read_status(out)
    rate = status.models[0].decoded_tokens / (HOUR * (status.gpu_hours - status.loading_gpu_hours))
    return Loss(status.wasted_tokens, status.wasted_tokens / rate, status.wasted_tokens / status.decoded_tokens, pause)


def measure(setting: Setting) -> Iterator[Figure | str]:
    sides = side_by_side(setting.rounds, partial(_lose_a_node, notice=False), partial(_lose_a_node, notice=True))
    for about, target, losses in zip(["killed", "drained"], ["30 s", "next to none"], sides, strict=True):
        tokens, seconds, shares, pauses = zip(*losses, strict=True)
        wasted = f"{spread(seconds, '.1f')} s of its decoding wasted: {spread(tokens)} tokens"
        yield Figure(f"A node is {about}", wasted, target)
        yield f"that is {spread(shares, '.1%')} of the job; the next replica had loaded after {spread(pauses)} s"

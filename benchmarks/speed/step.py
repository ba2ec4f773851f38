"""What a replica's own Python costs for each step at a GPU's batch. vLLM is a stand-in, whose time is left out."""

import gc
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from types import SimpleNamespace as Record
from typing import Any
from unittest.mock import patch

from acts_analysis.io.schemas import SAMPLES, TRACES
from acts_ray.decoding.decoder import IDLE
from acts_ray.grading import GradingProcess
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.runs.decode import setup_of
from acts_ray.runs.plan import make_plan
from acts_ray.runtime.messages import pack
from acts_ray.runtime.replica import SAVE_S, YOUNG_OBJECTS
from acts_ray.runtime.worker import Output
from benchmarks.speed.rounds import Figure, spread
from benchmarks.speed.setting import Setting, shipped

BATCH, STEP_S = 1024, 0.025
MEAN_LENGTH = 2000
WARM_STEPS, STEPS = 100, 800  # each trace is stored twice within the latter
_CALL_STEPS = 10  # between the driver's calls


class StandIn:
    """Gives each request a token at every step, in the shape of `LLMEngine`'s results."""

    def __init__(self, spec: Any) -> None:
        cache = Record(kv_cache_size_tokens=None, block_size=16)
        self.vllm_config = Record(scheduler_config=Record(max_num_seqs=BATCH), cache_config=cache)
        self.seconds, self._random = 0.0, random.Random(0)
        self._open: dict[str, list[Any]] = {}

    def add_request(self, name: str, prompt: Any, params: Any) -> None:
        self._open[name] = [params, params.max_tokens]

    def abort_request(self, names: list[str]) -> None:
        self._open.pop(names[0], None)

    def step(self) -> list[Any]:
        start = process_time()
        self._outputs = [self._output(name, state) for name, state in list(self._open.items())]  # and frees the last
        self.seconds += process_time() - start
        return self._outputs

    def _output(self, name: str, state: list[Any]) -> Any:
        params, draw = state[0], self._random.random()
        state[1] -= 1
        token = params.stop_token_ids[0] if draw < 1 / MEAN_LENGTH else 1000 + int(draw * 5000)
        finish = "stop" if draw < 1 / MEAN_LENGTH else None if state[1] else "length"
        if finish:
            del self._open[name]
        small = Record(logprob=-1.0 if draw > 0.998 else -15 - draw)
        row = dict.fromkeys(params.logprob_token_ids, small) | {token: Record(logprob=-draw)}
        completion = Record(token_ids=[token], logprobs=[row], finish_reason=finish)
        return Record(request_id=name, outputs=[completion], finished=bool(finish), num_cached_tokens=0)


def milliseconds(setting: Setting, methods: Any) -> float:
    """Do on one thread all that a replica's three do, since they share one interpreter."""
    job = {
        "models": setting.entry(engine="vllm", profile="prompted"),
        "tasks": {"name": "modarith", "size": 3 * BATCH},
        "methods": methods,
        "budget": {"think": 4096, "answer": 16},
        "sampling": {"temperature": 0.6},
    }
    plan, engine = make_plan(job), StandIn(None)
    with TemporaryDirectory() as out, GradingProcess() as grader, patch("acts_ray.engines.vllm.engine.load") as load:
        load.return_value = engine
        waiting = enumerate(Backlog(plan, RunFolder(Path(out))).work(plan.groups[0]))
        setup = setup_of(plan.models[0], plan.groups)
        worker = replace(setup, spec=replace(setup.spec, gpus=0)).load([IDLE, 0])
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        output, room = Output(), 2 * BATCH
        for step in range(WARM_STEPS + STEPS):
            if step == WARM_STEPS:
                start = process_time() - engine.seconds
            with patch("acts_ray.decoding.runner.perf_counter", partial(float, step * STEP_S + 1e9)):
                ended = worker.step([worker.prepare(*unit) for unit in islice(waiting, room)])
                if not step % round(SAVE_S / 10 / STEP_S):
                    output.extend(worker.save(older_than=SAVE_S))
            output.extend(worker.finish(ended, grader))
            room = len(ended)
            if not step % _CALL_STEPS:
                pack(output.rows, SAMPLES), pack(output.traces, TRACES), worker.occupancy()
                output = Output()
        return 1e3 * (process_time() - engine.seconds - start) / STEPS


def measure(setting: Setting) -> Iterator[Figure]:
    for name, methods in ("one configuration", "baseline"), ("Table 5's policies", shipped("acts-table5")["methods"]):
        found = spread((milliseconds(setting, methods) for _ in range(setting.rounds)), ".1f")
        yield Figure(f"Our Python for each step at batch {BATCH:,}, with {name}", f"{found} ms", "5 ms")

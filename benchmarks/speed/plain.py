"""One configuration with its grading and Parquet, against bare `LLM.generate` on the same prompts and seeds."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from acts_ray.decoding.tree import first_branch_id
from acts_ray.engines.vllm.loader import ENVIRONMENT, engine_arguments
from acts_ray.job.work import WorkItem
from acts_ray.support.hashing import digest
from benchmarks.speed.commands import run, timed
from benchmarks.speed.prompts import plan_of, spec_of, token_ids
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting

TOKENS = 128
SAMPLING = {"temperature": 0.6, "top_p": 0.95}


def measure(setting: Setting) -> Iterator[Figure | str]:
    setting = replace(setting, instances=4 * setting.instances)  # two batches
    job = {"models": setting.entry(engine="vllm", profile="plain"), "tasks": "gsm8k", "replicas": 1}
    job |= {"budget": {"answer": TOKENS}, "sampling": SAMPLING}
    (group,) = plan_of(job, setting).groups
    spec, sampling, prefix = spec_of(group, group.context + 16), group.configs[0].sampling, group.prompt_prefix(0)
    branches = (first_branch_id(WorkItem(prefix, case, 0, (0,)).key, sampling) for case in group.cases)
    given = {
        "engine": engine_arguments(spec),
        "prompts": token_ids(group),
        "seeds": [int(digest(int(branch[:15], 16), 0)[:15], 16) for branch in branches],  # as our engine makes them
        "sampling": sampling.describe() | {"max_tokens": TOKENS, "stop_token_ids": sorted(group.chat_format.eos)},
        "watch": group.chat_format.watch,
    }

    def ours(*options: str) -> float:
        done = run(job, "--no-report", *options, *setting.data)
        return done.status.decoded_tokens / done.working

    def bare(environment: Mapping[str, str | None], *, with_signal: bool) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "given.json")).write_text(json.dumps(given | {"with_signal": with_signal}))
            timed(["-m", "benchmarks.speed.bare_vllm", file], environment)
            return float(file.read_text())

    local, alone, through, as_ours = side_by_side(
        setting.rounds,
        partial(ours, "--local"),
        partial(bare, peer_environment(spec.gpus), with_signal=False),
        ours,
        partial(bare, ENVIRONMENT, with_signal=True),
    )
    yield Figure("One configuration with `--local`, against bare vLLM", f"{ratio(local, alone)} of its speed", "0.97")
    yield Figure("The same through Ray", ratio(through, alone), "0.92")
    yield Figure("Bare vLLM itself, asked for the signal and with our environment", ratio(as_ours, alone))
    yield f"tokens a second: {', '.join(map(spread, (local, through, as_ours, alone)))}"


def peer_environment(gpus: float) -> dict[str, str | None]:
    """A peer keeps its own defaults: threads that spin, and with a GPU a second process for the engine."""
    ours = {name: value for name, value in ENVIRONMENT.items() if not (gpus and "MULTIPROCESSING" in name)}
    return {**ours, "OMP_WAIT_POLICY": None, "GOMP_SPINCOUNT": None}

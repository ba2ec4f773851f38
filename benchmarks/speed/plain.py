"""One greedy configuration through Ray, grading and Parquet, against bare `LLM.generate` on the same prompts."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from acts_ray.engines.vllm.loader import ENVIRONMENT, engine_arguments
from benchmarks.speed.commands import run, timed
from benchmarks.speed.prompts import plan_of, spec_of, token_ids
from benchmarks.speed.rounds import ratio, side_by_side, spread
from benchmarks.speed.setting import Setting

TOKENS = 256


def measure(setting: Setting) -> Iterator[str]:
    setting = replace(setting, instances=4 * setting.instances)  # several batches, as one configuration is cheap
    job = {
        "models": setting.entry(engine="vllm", profile="plain"),
        "tasks": "gsm8k",
        "budget": {"answer": TOKENS},
        "sampling": {"temperature": 0},
        "replicas": 1,
    }
    (group,) = plan_of(job, setting).groups
    spec = spec_of(group, group.context + 16)
    given = {"engine": engine_arguments(spec), "prompts": token_ids(group), "eos": sorted(group.model.chat_format.eos)}

    def ours() -> float:
        done = run(job, "--no-report", *setting.data)
        return done.status.decoded_tokens / done.working

    def bare() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "given.json")).write_text(json.dumps(given))
            timed(["-m", __name__, file], peer_environment(spec.gpus))
            return float(file.read_text())

    through, alone = side_by_side(setting.rounds, ours, bare)
    yield f"{ratio(through, alone)} of its speed; the target is 0.95"
    yield f"{spread(through)} against {spread(alone)} tokens a second"


def peer_environment(gpus: float) -> dict[str, str]:
    """With a GPU, vLLM keeps its own default, a second process for the engine."""
    return {name: value for name, value in ENVIRONMENT.items() if not (gpus and "MULTIPROCESSING" in name)}


def _generate(file: Path) -> None:
    from vllm import LLM, SamplingParams

    given = json.loads(file.read_text())
    llm = LLM(**given["engine"])
    llm.generate({"prompt_token_ids": [0]}, SamplingParams(temperature=0, max_tokens=2), use_tqdm=False)
    params = SamplingParams(temperature=0, max_tokens=TOKENS, stop_token_ids=given["eos"])
    start = perf_counter()
    outputs = llm.generate([{"prompt_token_ids": ids} for ids in given["prompts"]], params, use_tqdm=False)
    file.write_text(str(sum(len(output.outputs[0].token_ids) for output in outputs) / (perf_counter() - start)))


if __name__ == "__main__":
    _generate(Path(sys.argv[1]))

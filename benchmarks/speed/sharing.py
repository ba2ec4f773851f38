"""The paper's sweeps on vLLM, against the same jobs with `share: false`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from acts_ray.results.meter import HOUR
from benchmarks.speed.commands import run
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting, shipped

APART_S = 90  # that the unshared side decodes


def table4(setting: Setting) -> Iterator[Figure | str]:
    """The judge is simulated, and its time is not counted."""
    models = [setting.entry(engine="vllm"), {"id": "sim", "evaluate": False}]
    job = shipped("acts-table4") | {"models": models, "tasks": {"name": "alpacaeval", "judge": "sim"}}
    return _compare("acts-table4", job, setting, "22")


def table5(setting: Setting) -> Iterator[Figure | str]:
    """`prompted` gives any chat model a thinking phase. Decoding is greedy, as for the paper's model."""
    model = setting.entry(engine="vllm", profile="prompted")
    job = shipped("acts-table5") | {"models": model, "budget": {"think": [64, 128, 256], "answer": 16}}
    return _compare("acts-table5", job | {"sampling": {"temperature": 0}}, setting, "")


def _compare(name: str, job: dict[str, Any], setting: Setting, target: str) -> Iterator[Figure | str]:
    """The unshared side would take hours. It is stopped while its batch is full, and scaled by its tokens."""
    sweep = partial(run, job, "--local", "--no-report", *replace(setting, instances=4 * setting.instances).data)
    loading = [0.0]

    def shared() -> tuple[float, int, int]:
        done = sweep()
        loading[0] = done.loading
        return done.working, done.status.decoded_tokens, done.status.sampled_tokens

    def apart() -> float:
        part = sweep("--set", "share=false", "--set", f"limits.hours={(loading[0] + APART_S) / HOUR}", may_stop=True)
        return sum(model.decoded_tokens for model in part.status.models) / part.working

    runs, rates = side_by_side(setting.rounds, shared, apart)
    seconds, decoded, sampled = zip(*runs, strict=True)
    whole = [tokens / rate for tokens, rate in zip(sampled, rates, strict=True)]
    found = f"{ratio(whole, seconds, '.1f')} times less time, and {ratio(sampled, decoded, '.1f')} times fewer tokens"
    yield Figure(f"`{name}` against no sharing, which is timed for {APART_S} s and scaled by its tokens", found, target)
    yield f"shared: {spread(decoded)} tokens in {spread(seconds)} s; apart: {spread(rates)} tokens a second"

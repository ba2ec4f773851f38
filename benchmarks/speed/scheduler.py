"""Samples a second through real Ray, grading and Parquet, on sim with short replies."""

from collections.abc import Iterator
from typing import Any

from benchmarks.speed.commands import run
from benchmarks.speed.rounds import Figure, spread
from benchmarks.speed.setting import Setting

FIFTY = {"name": "n_spike", "threshold": [0.01, 0.03, 0.1, 0.3, 0.5], "n": list(range(1, 11))}
INSTANCES = 1000


def short_job(methods: Any, seeds: int) -> dict[str, Any]:
    return {
        "models": {"id": "sim", "profile": "plain", "options": {"answer_length": 1}},
        "tasks": {"name": "modarith", "depth": 2, "size": INSTANCES},
        "methods": methods,
        "budget": {"answer": 16},
        "seeds": seeds,
        "replicas": 2,
    }


def measure(setting: Setting) -> Iterator[Figure]:
    jobs = ("one configuration", short_job("baseline", 80), "10,000"), ("50 in a unit", short_job(FIFTY, 5), "")
    for about, job, target in jobs:
        runs = [run(job, "--no-report") for _ in range(setting.rounds)]
        speed, status = spread(each.status.samples_done / each.working for each in runs), runs[0].status
        length = status.sampled_tokens / status.samples_done
        yield Figure(f"Replies of {length:.0f} tokens, with {about}", f"{speed} samples a second", target)

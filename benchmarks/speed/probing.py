"""A policy that probes, against one that does not, each alone at a full batch."""

from collections.abc import Iterator
from dataclasses import replace

from acts_ray.runs.throughput import time_policies
from benchmarks.speed.prompts import plan_of
from benchmarks.speed.rounds import Figure, ratio, spread
from benchmarks.speed.setting import Setting

BATCH = 32


def measure(setting: Setting) -> Iterator[Figure | str]:
    """It tries an answer at each paragraph, since a small model seldom writes a reflection word."""
    job = {
        "models": setting.entry(engine="vllm", profile="prompted") | {"max_batch": BATCH},
        "tasks": "gsm8k",
        "methods": ["baseline", {"name": "answer_confidence", "every": "paragraph"}],
        "budget": {"think": 112, "answer": 16},
    }
    (group,) = plan_of(job, replace(setting, instances=8 * BATCH)).groups
    found = time_policies([(group, config) for config in group.configs] * setting.rounds)
    plain, probing = ([each.billed_per_second for each in found[side::2]] for side in (0, 1))
    work = f"`answer_confidence` against `baseline`, for each billed token at batch {BATCH}"
    yield Figure(work, f"{ratio(plain, probing)} times the time", "1.15")
    yield f"{spread(probing)} against {spread(plain)} a second; probes are {found[1].probe_share:.0%} of its tokens"

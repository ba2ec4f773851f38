"""A run's figures as Ray's own Prometheus metrics. They appear on the driver's node, with `ray_` before each name."""

from collections import Counter
from collections.abc import Sequence
from time import monotonic
from typing import get_args

from ray.util.metrics import Gauge

from acts_ray.runtime.pool import State
from acts_ray.runtime.workload import Workload
from acts_ray.support.progress import Progress

EXPORT_S = 1.0

# Each has the tag `job_name`, and these besides.
METRICS = {
    "acts_planned": ("Results that a stage has in all.", ("stage",)),
    "acts_done": ("Results that it has, those of earlier starts and failed ones included.", ("stage",)),
    "acts_seconds_left": ("The forecast for a stage, or NaN.", ("stage",)),
    "acts_failed": ("Results that failed since the stage started.", ("stage", "model")),
    "acts_prefix_cache_share": ("The share of all context that the prefix cache served.", ("stage", "model")),
    "acts_lost_replicas": ("Replicas that failed or were drained in a stage.", ("stage", "model", "how")),
    "acts_replicas": ("Replicas that are running, loading or pending.", ("model", "state")),
    "acts_decoded_tokens": ("Tokens that the run has decoded.", ("model",)),
    "acts_wasted_tokens": ("Those of them that were lost before they were stored.", ("model",)),
    "acts_gpu_hours": ("GPU hours of the run, loading or working.", ("model", "phase")),
}


class Metrics:
    """All are gauges: a resumed run goes on from its stored totals, which a counter would show as a burst."""

    def __init__(self, job: str) -> None:
        self._gauges = {
            name: Gauge(name, about, ("job_name", *tags)).set_default_tags({"job_name": job})
            for name, (about, tags) in METRICS.items()
        }
        self._due = 0.0

    def export(self, progress: Progress, workloads: Sequence[Workload]) -> None:
        if monotonic() < self._due and any(each.handles for each in workloads):
            return
        self._due, stage = monotonic() + EXPORT_S, progress.stage()
        self._set("acts_planned", stage.total, stage.noun)
        self._set("acts_done", stage.done, stage.noun)
        self._set("acts_seconds_left", float("nan") if stage.seconds_left is None else stage.seconds_left, stage.noun)
        for workload in workloads:
            self._export_model(stage.noun, workload)

    def _export_model(self, stage: str, workload: Workload) -> None:
        model, usage, counts = workload.model.name, workload.usage, workload.counts
        self._set("acts_failed", counts["failed"], stage, model)
        if submitted := counts["submitted_tokens"]:
            self._set("acts_prefix_cache_share", counts["cached_tokens"] / submitted, stage, model)
        self._set("acts_lost_replicas", counts["lost_replicas"], stage, model, "failed")
        self._set("acts_lost_replicas", counts["drained_replicas"], stage, model, "drained")
        states = Counter(handle.state for handle in workload.handles)
        for state in get_args(State):
            self._set("acts_replicas", states[state], model, state)
        self._set("acts_decoded_tokens", usage.decoded_tokens, model)
        self._set("acts_wasted_tokens", usage.wasted_tokens, model)
        self._set("acts_gpu_hours", usage.loading_gpu_hours, model, "loading")
        self._set("acts_gpu_hours", usage.gpu_hours - usage.loading_gpu_hours, model, "working")

    def _set(self, name: str, value: float, *tags: str) -> None:
        self._gauges[name].set(value, dict(zip(METRICS[name][1], tags, strict=True)))

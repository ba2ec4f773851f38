"""Runs the work of a stage where a run asks for it: on Ray, or in this process."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from acts_analysis.io.usage import ModelUsage
from acts_ray.job.inputs import Inputs
from acts_ray.job.models import Model
from acts_ray.results.folder import RunFolder
from acts_ray.results.meter import Meter
from acts_ray.results.writer import Helpers
from acts_ray.runtime.allotment import Allotment, Room
from acts_ray.runtime.assignment import Assignment, Sink
from acts_ray.runtime.local_pool import LocalPool
from acts_ray.runtime.pool import Pool
from acts_ray.runtime.scheduler import ModelsFailed, Scheduler
from acts_ray.runtime.workload import Workload
from acts_ray.support.errors import ActsError, InputError, at
from acts_ray.support.progress import Progress, note

if TYPE_CHECKING:
    from acts_ray.runtime.metrics import Metrics


class Launcher:
    """Runs in this process, one replica at a time, whatever `replicas` says."""

    def __init__(self, inputs: Inputs, meter: Meter | None = None) -> None:
        self.inputs, self.meter, self._stack = inputs, meter or Meter(inputs.job.limits), ExitStack()
        self._kept: Workload | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self.release()

    def release(self) -> None:
        """End the replicas that were kept for a next stage."""
        if kept := self._kept:
            self._kept = None
            kept.release(list(kept.handles))

    def check(self, *, weights: bool) -> None:
        """Fail now if no replica could start. Without `weights`, the models' GPUs are not needed."""
        if not weights:
            return
        for model in self.inputs.models:
            if model.spec.gpus and not model.simulated and model.spec.gpus > (here := _gpus_here()):
                with self.inputs.source.errors(), at(*model.place):
                    raise InputError(f"needs {model.spec.gpus:g} GPU, and this machine has {here}", "gpus")

    def run(self, assignments: Sequence[Assignment], sink: Sink, progress: Progress) -> None:
        """Do the work, and release the replicas. A fault of some models is raised when the others are done.

        Served models and pools run last, all at once and always in this process.
        """
        own = [each for each in assignments if not each.model.spec.runs_in_driver]
        served = [self._on_terms(each) for each in assignments if each.model.spec.runs_in_driver]
        faults = []
        for part in filter(None, (own, served)):
            try:
                self._run(part, sink, progress, in_driver=part is served)
            except ModelsFailed as fault:
                faults.append(str(fault))
        if faults:
            raise ActsError("\n".join(faults))

    def _on_terms(self, assignment: Assignment) -> Assignment:
        setup: Any = assignment.setup  # each kind is a dataclass
        terms = {"patience": self.inputs.job.timeouts.engine, "account": self.meter.account(assignment.model)}
        return replace(assignment, setup=replace(setup, spec=replace(setup.spec, **terms)))

    def _run(self, assignments: Sequence[Assignment], sink: Sink, progress: Progress, *, in_driver: bool) -> None:
        pool, workloads = LocalPool(self.inputs.user_code) if in_driver else self._pool(), []
        for each in assignments:
            allotment = self.allot(each.model) if each.weights else Allotment()
            usage = self.meter.of(each.model) if each.weights else ModelUsage(name=each.model.name)
            workloads.append(Workload(each, allotment, usage, pool, sink, progress))
        if in_driver:
            room = Room(max=len(workloads))
        else:
            room = self._room(workloads) if all(each.weights for each in assignments) else Room()
        for workload in workloads:
            if self._kept:
                workload.take_over(self._kept)
        self.release()
        scheduler = Scheduler(
            workloads,
            job=self.inputs.name,
            pool=pool,
            room=room,
            timeouts=self.inputs.job.timeouts,
            meter=self.meter,
            sink=sink,
            progress=progress,
            export=(lambda _: None) if in_driver else partial(self._export, progress),
        )
        try:
            scheduler.run()
        finally:
            self._kept = scheduler.kept

    def allot(self, model: Model) -> Allotment:
        return Allotment()

    def writers(self, folder: RunFolder) -> Helpers | None:
        """One process decodes too slowly to need any."""
        return None

    def _pool(self) -> Pool:
        return LocalPool(self.inputs.user_code)

    def _room(self, workloads: Sequence[Workload]) -> Room:
        return Room()

    def _export(self, progress: Progress, workloads: Sequence[Workload]) -> None:
        """Only Ray has metrics."""


class RayLauncher(Launcher):
    """Ray is imported and joined on first use: that takes seconds, and a finished run needs none."""

    def check(self, *, weights: bool) -> None:
        from acts_ray.runtime.connection import connected

        self._stack.enter_context(connected())
        if weights:
            for model in self.inputs.models:
                self.allot(model)

    def allot(self, model: Model) -> Allotment:
        from acts_ray.runtime import cluster

        if model.spec.runs_in_driver:
            return Allotment()
        with self.inputs.source.errors(), at(*model.place):
            return cluster.allot(model.spec, self.inputs.job.replicas)

    def writers(self, folder: RunFolder) -> Helpers:
        from acts_ray.runtime.writers import Writers

        self.check(weights=False)  # so that they end before Ray is left
        return self._stack.enter_context(closing(Writers(folder)))

    @cached_property
    def _metrics(self) -> "Metrics":
        from acts_ray.runtime.metrics import Metrics

        return Metrics(self.inputs.name)

    def _pool(self) -> Pool:
        from acts_ray.runtime.ray_pool import RayPool

        self.check(weights=False)
        return RayPool(self.inputs.user_code)

    def _room(self, workloads: Sequence[Workload]) -> Room:
        from acts_ray.runtime import cluster

        replicas = self.inputs.job.replicas
        room = cluster.room([(each.setup.spec.gpus, each.allotment) for each in workloads], replicas)
        for each in workloads:
            if not each.setup.spec.gpus and not each.model.simulated and cluster.gpu_count():
                note(f"warning: the cluster has GPUs, and {each.model.name} uses none; set `gpus: 1` on it")
        if any(each.setup.spec.gpus for each in workloads) and replicas.max is None and not cluster.is_fixed():
            note(f"the cluster may autoscale; set replicas.max to use more GPUs than {room.gpus:g}")
        return room

    def _export(self, progress: Progress, workloads: Sequence[Workload]) -> None:
        self._metrics.export(progress, workloads)


def _gpus_here() -> int:
    import torch

    return torch.cuda.device_count()  # this opens no device

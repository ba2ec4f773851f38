"""Starts each model's replicas where a run asks for them: on Ray, or in this process."""

from contextlib import ExitStack
from typing import Self

from acts_ray.job.inputs import Inputs
from acts_ray.job.models import Model
from acts_ray.runtime.local_pool import LocalPool
from acts_ray.runtime.pool import Allotment, Pool
from acts_ray.runtime.scheduler import Scheduler, Sink
from acts_ray.runtime.worker import Setup
from acts_ray.support.errors import InputError, at
from acts_ray.support.progress import Progress, note


class Launcher:
    """Runs in this process. Each model has one replica, whatever `replicas` says."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self._stack = inputs, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def check(self, *, weights: bool) -> None:
        """Fail now if no replica could start. Without `weights`, the models' GPUs are not needed."""
        if not weights:
            return
        for model in self.inputs.models:
            if model.spec.gpus and not model.simulated and model.spec.gpus > (here := _gpus_here()):
                with self.inputs.source.errors(), at(*model.place):
                    raise InputError(f"needs {model.spec.gpus:g} GPU, and this machine has {here}", "gpus")

    def schedule(
        self, model: Model, setup: Setup, sink: Sink, progress: Progress, *, weights: bool = True
    ) -> Scheduler:
        """Use this in a `with` block, whose end releases the replicas."""
        return Scheduler(self._pool(model, setup, weights), sink, progress, self.inputs.job.timeouts)

    def _pool(self, model: Model, setup: Setup, weights: bool) -> Pool:
        return LocalPool(setup, self.inputs.user_code, Allotment())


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

        with self.inputs.source.errors(), at(*model.place):
            return cluster.allot(model.spec, self.inputs.job.replicas)

    def _pool(self, model: Model, setup: Setup, weights: bool) -> Pool:
        from acts_ray.runtime import cluster
        from acts_ray.runtime.ray_pool import RayPool

        self.check(weights=False)
        if not weights:
            return RayPool(setup, self.inputs.user_code, Allotment())
        allotment, gpus = self.allot(model), model.spec.gpus
        if not gpus and not model.simulated and cluster.gpu_count():
            note("warning: the cluster has GPUs, and this model uses none; set `gpus: 1` on it")
        if gpus and self.inputs.job.replicas.max is None and not cluster.is_fixed():
            note(f"the cluster may autoscale; set replicas.max for more replicas than {allotment.max}")
        return RayPool(setup, self.inputs.user_code, allotment)


def _gpus_here() -> int:
    import torch

    return torch.cuda.device_count()  # this opens no device

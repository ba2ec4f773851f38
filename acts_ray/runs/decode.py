"""Decodes the samples that a run lacks, one model after another: none is loaded twice, and none waits for a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa

from acts_analysis.support.labels import counted
from acts_ray.job.budgets import USER_METHOD_ROOM
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.job.work import WorkItem
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.results.writer import Writer
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.samples import SampleSetup
from acts_ray.support.plugins import is_plugin
from acts_ray.support.progress import Progress, note

FIRST_REPLAYS = 256  # if none of so many units can be replayed, the others are not tried


def decode(plan: Plan, folder: RunFolder, backlog: Backlog, launcher: Launcher, noun: str) -> None:
    writer = Writer(folder, backlog.failed)
    try:
        with Progress(plan.samples, plan.samples - backlog.samples(), noun) as progress:
            decoding = _Decoding(plan, backlog, launcher, writer, progress)
            for model in plan.models:
                decoding.replay(model)
                decoding.run(model)
    finally:
        writer.commit()


class _Decoding:
    def __init__(self, plan: Plan, backlog: Backlog, launcher: Launcher, writer: Writer, progress: Progress) -> None:
        self._plan, self._backlog, self._launcher, self._writer, self._progress = (
            plan,
            backlog,
            launcher,
            writer,
            progress,
        )

    def replay(self, model: Model) -> None:
        """If every unit has a stored trace, finish those that need no new token, without loading the weights."""
        groups, progress = self._unfinished(model), self._progress
        if not groups or not all(map(self._backlog.is_traced, groups)):
            return
        work, units = self._work(groups)
        note(f"{model.name}: replaying the stored traces of {counted(units, 'unit')}, with no weights")
        setup = self._setup(model, groups)
        setup = replace(setup, spec=replace(setup.spec, gpus=0), replay=True)
        sink, before, first = _BacklogWriter(self._writer, self._backlog), progress.done, min(units, FIRST_REPLAYS)
        with self._launcher.schedule(model, setup, sink, progress, weights=False) as scheduler:
            scheduler.run(WorkQueue(islice(work, first), first), last=False)
            if progress.done > before:
                scheduler.run(WorkQueue(work, units - first))
        self._writer.commit()

    def run(self, model: Model) -> None:
        if not (groups := self._unfinished(model)):
            return
        work, units = self._work(groups)
        note(
            f"{model.name}: {model.spec.describe()}, profile {model.chat_format.profile.name}, {counted(units, 'unit')}"
        )
        with self._launcher.schedule(model, self._setup(model, groups), self._writer, self._progress) as scheduler:
            scheduler.run(WorkQueue(work, units))
        self._writer.commit()

    def _unfinished(self, model: Model) -> list[Group]:
        return [group for group in self._plan.groups if group.model is model and self._backlog.units(group)]

    def _work(self, groups: Sequence[Group]) -> tuple[Iterator[WorkItem], int]:
        return chain.from_iterable(map(self._backlog.work, groups)), sum(map(self._backlog.units, groups))

    def _setup(self, model: Model, groups: Sequence[Group]) -> SampleSetup:
        configs = [config for group in groups for config in group.configs]
        methods = sorted({config.method for config in configs})
        margin = USER_METHOD_ROOM if any(map(is_plugin, methods)) else 16
        spec = model.spec.with_context(max(group.context for group in groups) + margin)
        return SampleSetup(
            spec=replace(spec, presence_penalty=any(config.sampling.presence_penalty for config in configs)),
            profile=model.chat_format.family,
            methods=methods,
            alone=self._plan.job.timing == "isolated",
            replay=False,
        )


class _BacklogWriter:
    """A sink that also marks its samples as done, so that the stage after it gets only the rest."""

    def __init__(self, writer: Writer, backlog: Backlog) -> None:
        self._writer, self._backlog = writer, backlog

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._writer.add(samples, traces)
        self._backlog.mark_done(samples)

    def commit_if_due(self) -> None:
        self._writer.commit_if_due()

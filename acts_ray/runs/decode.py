"""Decodes the samples that a run lacks, with all its models at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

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
from acts_ray.runtime.assignment import Assignment
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.recorded import RecordedSetup
from acts_ray.runtime.samples import SampleSetup
from acts_ray.support.plugins import is_plugin
from acts_ray.support.progress import note

FIRST_REPLAYS = 256  # if none of so many units can be replayed, the others are not tried


def decode(plan: Plan, folder: RunFolder, backlog: Backlog, launcher: Launcher, *, development: bool = False) -> None:
    """Decode the plan, or its development sweeps, whose replicas then stay loaded for the rest."""
    part, noun = (plan.development(), "development samples") if development else (plan, "samples")
    with launcher.meter.stage(part.samples, part.samples - backlog.samples(), noun) as progress:
        for number, wave in enumerate(_waves([group for group in part.groups if backlog.units(group)])):
            backlog = Backlog(part, folder) if number else backlog
            writer = Writer(folder, backlog.failed, launcher.writers(folder))
            try:
                with_weights = (own for own in _unfinished(plan, wave, backlog) if not own[0].model.spec.runs_in_driver)
                replays = [_replay(own, backlog) for own in with_weights if all(map(backlog.is_traced, own))]
                launcher.run(replays, _BacklogWriter(writer, backlog), progress)
                queues = ((own, WorkQueue(*_work(own, backlog))) for own in _unfinished(plan, wave, backlog))
                rest = [replace(assignment(plan, own, queue), stays=development) for own, queue in queues]
                launcher.run(rest, writer, progress)
            finally:
                writer.commit()


def _waves(groups: Sequence[Group]) -> list[list[Group]]:
    """Part the groups that share their traces, so that each reads what those before it have stored."""
    by_id: dict[str, list[Group]] = {}
    for group in groups:
        by_id.setdefault(group.id, []).append(group)
    return [list(filter(None, wave)) for wave in zip_longest(*by_id.values())]


def _unfinished(plan: Plan, groups: Sequence[Group], backlog: Backlog) -> list[list[Group]]:
    """Give those of the groups that have work, for each model that has any."""
    left = [group for group in groups if backlog.units(group)]
    return [own for model in plan.models if (own := [group for group in left if group.model is model])]


def _replay(groups: Sequence[Group], backlog: Backlog) -> Assignment:
    """Finish the units that need no token beyond their stored trace, without loading the weights."""
    model, (work, units) = groups[0].model, _work(groups, backlog)
    note(f"{model.name}: replaying the stored traces of {counted(units, 'unit')}, with no weights")
    setup, first, before = setup_of(model, groups), min(units, FIRST_REPLAYS), backlog.samples(groups)
    return Assignment(
        model=model,
        setup=replace(setup, spec=replace(setup.spec, gpus=0), replay=True),
        queue=WorkQueue(islice(work, first), first),
        then=lambda: WorkQueue(work, units - first if backlog.samples(groups) < before else 0),
        weights=False,
    )


def assignment(plan: Plan, groups: Sequence[Group], queue: WorkQueue) -> Assignment:
    """Give one model the queue of its groups."""
    model, units = groups[0].model, len(queue)
    if model.pools:
        note(f"{model.name}: {model.spec.describe()}, {counted(units, 'unit')}")
        setup = RecordedSetup(spec=model.spec, methods=_methods(groups), pools=model.pools)
        return Assignment(model=model, setup=setup, queue=queue)
    note(f"{model.name}: {model.spec.describe()}, profile {model.chat_format.profile.name}, {counted(units, 'unit')}")
    if plan.sweeps:  # one replica is to serve both splits, whichever count is chosen
        groups = [group for group in (*plan.groups, *(sweep.largest for sweep in plan.sweeps)) if group.model is model]
    return Assignment(model=model, setup=setup_of(model, groups), queue=queue)


def _work(groups: Sequence[Group], backlog: Backlog) -> tuple[Iterator[WorkItem], int]:
    return chain.from_iterable(map(backlog.work, groups)), sum(map(backlog.units, groups))


def _methods(groups: Sequence[Group]) -> list[str]:
    return sorted({name for group in groups for config in group.configs for name in config.methods})


def setup_of(model: Model, groups: Sequence[Group]) -> SampleSetup:
    configs = [config for group in groups for config in group.configs]
    methods = _methods(groups)
    margin = USER_METHOD_ROOM if any(map(is_plugin, methods)) else 16
    spec = model.spec.with_context(max(group.context for group in groups) + margin)
    return SampleSetup(
        spec=replace(spec, presence_penalty=any(config.sampling.presence_penalty for config in configs)),
        profile=model.chat_format.family,
        methods=methods,
        alone=groups[0].job.timing == "isolated",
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

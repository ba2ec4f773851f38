"""Runs a job's head studies, one model after another: record, select, then patch and ablate."""

import json
from collections.abc import Sequence
from contextlib import ExitStack

import polars as pl

from acts_analysis.heads import select_heads
from acts_analysis.heads.trials import planned_trials, read_trials
from acts_analysis.io.layout import SELECTIONS
from acts_ray.grading import GradingProcess
from acts_ray.heads.backlog import missing
from acts_ray.heads.conditions import Condition, after_selection, count
from acts_ray.heads.plan import HeadsPlan, Study
from acts_ray.heads.setup import HeadSetup
from acts_ray.heads.store import Store
from acts_ray.heads.work import HeadItem
from acts_ray.job.plan import Plan
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.scheduler import Scheduler
from acts_ray.support.progress import Progress, note

Wanted = Sequence[tuple[Study, Sequence[Condition]]]


def run_heads(plan: Plan, folder: RunFolder, launcher: Launcher) -> None:
    """The folder is locked, and its manifest is this plan's."""
    assert isinstance(plan.heads, HeadsPlan)
    with GradingProcess(str(plan.source.folder)) as grader:
        store = Store(folder, grader)
        selections = _Selections(folder, store)
        for study in plan.heads.studies:
            store.refresh(study, study.conditions)
        # Made again from the stored norms each time, since a retry or a new gold answer can change them.
        selections.make([study for study in plan.heads.studies if not missing(store, [(study, study.conditions)])])
        for model in plan.models:
            if studies := [study for study in plan.heads.studies if study.model.identity == model.identity]:
                try:
                    _run_model(studies, store, selections, launcher)
                finally:
                    store.commit()


class _Selections:
    def __init__(self, folder: RunFolder, store: Store) -> None:
        self.conditions: dict[Study, list[Condition]] = {}
        self._folder, self._store = folder, store

    def make(self, studies: Sequence[Study]) -> None:
        self._store.commit()
        planned = planned_trials(manifest.read(self._folder), {})
        for study in studies:
            own = planned.filter(kind="many", **study.names)
            trials = read_trials(self._folder.path, own, ["correct", "norms"])
            heads = select_heads(trials)
            if reason := heads["reason"][0]:
                note(f"{study.model.name}, {study.dataset.task.name}: no head is selected, since {reason}")
            self.conditions[study] = after_selection(study, heads.filter(pl.col("selected"))["layer", "head"].rows())
            self._store.refresh(study, self.conditions[study])
        described = {study.id: [each._asdict() for each in own] for study, own in self.conditions.items()}
        if (content := json.dumps(described).encode()) != self._folder.read(SELECTIONS):
            self._folder.write(SELECTIONS, content)


def _run_model(studies: Sequence[Study], store: Store, selections: _Selections, launcher: Launcher) -> None:
    def known() -> Wanted:
        return [(study, study.conditions + selections.conditions.get(study, [])) for study in studies]

    if not (units := missing(store, known())):
        return
    launcher.check(weights=True)
    waiting = [study for study in studies if study not in selections.conditions]
    total = _count(known())
    with ExitStack() as stack:
        most = total + sum(study.most_later for study in waiting)
        progress = stack.enter_context(Progress(most, total - _trials(units), noun="head trials"))
        scheduler = stack.enter_context(_schedule(launcher, studies, store, progress))
        scheduler.run(WorkQueue(iter(units), len(units)), last=not waiting)
        if waiting:
            selections.make(waiting)
            units, progress.total = missing(store, known()), _count(known())
            progress.done = progress.total - _trials(units)
            scheduler.run(WorkQueue(iter(units), len(units)))


def _schedule(launcher: Launcher, studies: Sequence[Study], store: Store, progress: Progress) -> Scheduler:
    model = studies[0].model
    spec = model.spec.with_context(max(study.context for study in studies) + 16)
    note(f"{model.name}: attention heads, on {spec.describe()}")
    setup = HeadSetup(spec=spec, profile=model.chat_format.family, room=max(study.room for study in studies))
    return launcher.schedule(model, setup, store, progress)


def _count(wanted: Wanted) -> int:
    return count({condition.id: condition for _, conditions in wanted for condition in conditions}.values())


def _trials(units: Sequence[HeadItem]) -> int:
    return sum(len(unit.conditions) for unit in units)

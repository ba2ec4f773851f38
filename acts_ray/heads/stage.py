"""Runs a job's head studies, with all their models at once: record, select, then patch and ablate."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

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
from acts_ray.runtime.assignment import Assignment
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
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
        by_model = defaultdict(list)
        for study in plan.heads.studies:
            by_model[study.model.identity].append(study)
        models = [_ModelStudies(studies, store, selections) for studies in by_model.values()]
        if not (unfinished := [each for each in models if each.units]):
            return
        launcher.check(weights=True)
        most, done = sum(each.most for each in models), sum(each.done for each in models)
        try:
            with launcher.meter.stage(most, done, "head trials") as progress:
                launcher.run([each.assignment(progress) for each in unfinished], store, progress)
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


class _ModelStudies:
    """The trials of one model: those that are known now, and then those that follow from its selections."""

    def __init__(self, studies: Sequence[Study], store: Store, selections: _Selections) -> None:
        self._studies, self._store, self._selections = studies, store, selections
        self._waiting = [study for study in studies if study not in selections.conditions]
        known = self._known()
        self.units, total = missing(store, known), _count(known)
        self.done = total - _trials(self.units)
        self.most = total + sum(study.most_later for study in self._waiting)

    def assignment(self, progress: Progress) -> Assignment:
        studies, model = self._studies, self._studies[0].model
        spec = model.spec.with_context(max(study.context for study in studies) + 16)
        note(f"{model.name}: attention heads, on {spec.describe()}")
        return Assignment(
            model=model,
            setup=HeadSetup(spec=spec, profile=model.chat_format.family, room=max(study.room for study in studies)),
            queue=WorkQueue(iter(self.units), len(self.units)),
            then=partial(self._after_selection, progress) if self._waiting else None,
        )

    def _after_selection(self, progress: Progress) -> WorkQueue:
        before = _count(self._known())
        self._selections.make(self._waiting)
        units, total = missing(self._store, self._known()), _count(self._known())
        progress.total += total - self.most
        progress.done += total - before - _trials(units)  # an earlier run may have made some
        return WorkQueue(iter(units), len(units))

    def _known(self) -> Wanted:
        return [(study, study.conditions + self._selections.conditions.get(study, [])) for study in self._studies]


def _count(wanted: Wanted) -> int:
    return count({condition.id: condition for _, conditions in wanted for condition in conditions}.values())


def _trials(units: Sequence[HeadItem]) -> int:
    return sum(len(unit.conditions) for unit in units)

"""A tune from start to finish."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import polars as pl
import pyarrow as pa

from acts_analysis.io.layout import RETIRED
from acts_analysis.io.manifest import tabulate
from acts_analysis.io.tuning import Contest
from acts_ray.grading.sorting import Sorter
from acts_ray.job.plan import Plan
from acts_ray.results import answer_groups, manifest
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import Status, read_status
from acts_ray.results.writer import Writer
from acts_ray.runs import run
from acts_ray.runs.decode import assignment
from acts_ray.runs.tune.field import Field, check_tunable, fields_of
from acts_ray.runs.tune.steering import COLUMNS, Steering
from acts_ray.runs.tune.terms import agree_terms, is_same
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.support.errors import InputError


def tune_plan(plan: Plan, folder: RunFolder | None, *, local: bool) -> Status:
    with plan.source.errors():
        check_tunable(plan)
    return run.run_plan(plan, folder, report=False, local=local, tuner=_tune)


def _tune(plan: Plan, folder: RunFolder, launcher: Launcher) -> None:
    earlier = list(map(Contest.model_validate, (manifest.read_if_any(folder) or {}).get("tuning") or ()))
    seen = _seen(folder)
    if seen and not earlier:
        raise InputError(
            f"{folder} holds results of `acts run`, and a certificate needs instances that nobody has seen; give --out "
            "a new folder"
        )
    plan = run.with_chosen_demos(plan, folder, launcher)
    manifest.name_configs(folder, plan)
    fields = list(fields_of(plan))
    with plan.source.errors():
        contests = [agree_terms(field, earlier, seen) for field in fields]
    others = [each for each in earlier if not any(is_same(each, contest) for contest in contests)]
    # A failed sample was tried twice before it was stored, and may have been judged, so it stands.
    backlog = Backlog(plan, folder, retries=False)
    run.adopt(plan, folder, backlog, launcher)
    _store(folder, [*contests, *others])
    with closing(Sorter()) as sorter:
        steering = Steering(fields, contests, tabulate(manifest.read(folder)), sorter)
        for name in folder.parts("samples"):
            steering.take(folder.read_table(name, COLUMNS), quietly=True)
        try:
            _decode(plan, fields, steering, backlog, folder, launcher)
        finally:
            _store(folder, [*steering.results(), *others])
    answer_groups.update(folder)
    # What was dropped is not missing.
    status = read_status(folder.path, verify=False)
    manifest.amend(folder, samples_planned=status.samples_done + status.samples_failed)


def _decode(
    plan: Plan, fields: Sequence[Field], steering: Steering, backlog: Backlog, folder: RunFolder, launcher: Launcher
) -> None:
    assignments = []
    for model in plan.models:
        if own := [field for field in fields if field.model is model and not steering.is_over(field)]:
            groups = [group for field in own for group in field.groups]
            queue = WorkQueue(backlog.work_on(steering.wanted(own)), sum(map(backlog.units, groups)))
            assignments.append(replace(assignment(groups, queue), dropped=lambda: steering.dropped, retries=True))
    if not assignments:
        return
    writer = Writer(folder, {})
    try:
        with launcher.meter.stage(plan.samples, plan.samples - backlog.samples(), "samples at most") as progress:
            launcher.run(assignments, _SteeredWriter(writer, steering), progress)
    finally:
        writer.commit()


def _seen(folder: RunFolder) -> set[tuple[str, str]]:
    """Give the configuration and the instance of each stored test sample."""
    seen: set[tuple[str, str]] = set()
    for name in folder.parts("samples") + folder.parts(RETIRED):
        rows = pl.DataFrame(folder.read_table(name, ["config_id", "instance_hash", "split"]))
        seen.update(rows.filter(split="test").select("config_id", "instance_hash").unique().iter_rows())
    return seen


def _store(folder: RunFolder, contests: Sequence[Contest]) -> None:
    manifest.amend(folder, tuning=[contest.model_dump() for contest in contests])


class _SteeredWriter:
    def __init__(self, writer: Writer, steering: Steering) -> None:
        self._writer, self._steering = writer, steering

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._writer.add(samples, traces)
        if len(samples):
            self._steering.take(samples)

    def commit_if_due(self) -> None:
        self._writer.commit_if_due()

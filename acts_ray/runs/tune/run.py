"""A tune from start to finish."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from time import monotonic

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
from acts_ray.runtime.assignment import Sink
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.recorded import RecordedSetup
from acts_ray.support.errors import InputError

_STANDINGS_S = 60.0  # between updates of the manifest, from which a tune that is running can be reported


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
    with closing(Sorter()) as sorter:
        steering = Steering(fields, contests, tabulate(manifest.read(folder)), sorter)
        for name in folder.parts("samples"):
            steering.take(folder.read_table(name, COLUMNS), quietly=True)
        writer = _SteeredWriter(
            folder, Writer(folder, {}, launcher.writers(folder) if backlog.samples() else None), steering, others
        )
        writer.commit()  # the order and the bars are stored before anything is decoded
        try:
            _decode(plan, fields, steering, backlog, writer, launcher)
        finally:
            writer.commit()
    answer_groups.update(folder)
    # What was dropped is not missing.
    status = read_status(folder.path, verify=False)
    manifest.amend(folder, samples_planned=status.samples_done + status.samples_failed)


def _decode(
    plan: Plan, fields: Sequence[Field], steering: Steering, backlog: Backlog, sink: Sink, launcher: Launcher
) -> None:
    assignments = []
    for model in plan.models:
        if own := [field for field in fields if field.model is model and not steering.is_over(field)]:
            groups = [group for field in own for group in field.groups]
            queue = WorkQueue(backlog.work_on(steering.wanted(own)), sum(map(backlog.units, groups)))
            steered = replace(assignment(plan, groups, queue), dropped=lambda: steering.dropped, retries=True)
            if isinstance(steered.setup, RecordedSetup) and plan.job.tune.seed:
                steered = replace(steered, setup=replace(steered.setup, salt=f" {plan.job.tune.seed}"))
            assignments.append(steered)
    if assignments:
        with launcher.meter.stage(plan.samples, plan.samples - backlog.samples(), "samples at most") as progress:
            launcher.run(assignments, sink, progress)


def _seen(folder: RunFolder) -> set[tuple[str, str]]:
    """Give the configuration and the instance of each stored test sample."""
    seen: set[tuple[str, str]] = set()
    for name in folder.parts("samples") + folder.parts(RETIRED):
        rows = pl.DataFrame(folder.read_table(name, ["config_id", "instance_hash", "split"]))
        seen.update(rows.filter(split="test").select("config_id", "instance_hash").unique().iter_rows())
    return seen


class _SteeredWriter:
    """Stores samples and hands them to the referees. `others` are the contests that the job no longer has."""

    def __init__(self, folder: RunFolder, writer: Writer, steering: Steering, others: Sequence[Contest]) -> None:
        self._folder, self._steering, self._others = folder, steering, others
        self._writer, self._stored = writer, monotonic()

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._writer.add(samples, traces)
        if len(samples):
            self._steering.take(samples)

    def commit_if_due(self) -> None:
        if monotonic() - self._stored >= _STANDINGS_S:
            self.commit()
        else:
            self._writer.commit_if_due()

    def commit(self) -> None:
        """The samples go first, so that no stored bound rests on one that a kill could lose."""
        self._writer.commit()
        contests = [*self._steering.results(), *self._others]
        manifest.amend(self._folder, tuning=[contest.model_dump() for contest in contests])
        self._stored = monotonic()

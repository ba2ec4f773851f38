"""A job from start to finish: plan, resume, decode, verify, judge, study heads, report."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

import acts_analysis
from acts_analysis.layout import REPORT
from acts_ray import choosing, grading
from acts_ray.errors import at
from acts_ray.job.budgets import USER_METHOD_ROOM
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan, make_plan
from acts_ray.judging.stage import JudgeStage
from acts_ray.judging.verifier import VerifierStage
from acts_ray.plugins import is_plugin
from acts_ray.probing.stage import run_heads
from acts_ray.progress import Progress, note
from acts_ray.results import manifest, ownership, recovery, retiring, revise
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import Status, read_status
from acts_ray.results.writer import Writer
from acts_ray.termination import Terminated, interrupted_by_sigterm


def run(
    job: str | Path | Mapping[str, Any],
    *,
    out: str | Path | None = None,
    data_dir: str | Path | None = None,
    limit: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    report: bool = True,
) -> Status:
    """Run or resume a job, as `acts run` does. `job` is a file, a shipped job's name, or a job file's content."""
    given = None if out is None else RunFolder(out)
    plan = make_plan(job, data_dir=data_dir, limit=limit, overrides=overrides)
    return run_plan(plan, given, report=report)


def run_plan(plan: Plan, folder: RunFolder | None, *, report: bool) -> Status:
    """The same for a job that is planned already."""
    folder = folder or RunFolder(Path("runs", plan.name))
    folder.check_lasts()
    for dataset in plan.datasets:
        if dataset.judge and dataset.judge.endpoint:
            with plan.source.errors(), at(*dataset.place, "judge"):
                dataset.judge.endpoint.check()
    for warning in plan.warnings:
        note(f"warning: {warning}")
    with _resumable(folder), folder.writing(plan.timeouts.storage), ExitStack() as stack:
        ownership.check(folder, plan)
        recovery.recover(folder)
        if plan.sweeps:
            _complete(plan, folder, stack, development=True)
            plan = plan.with_choices(choosing.choose(plan, folder))
            for choice in plan.choices.values():
                note("{model} on {task}, {label}: N = {demos}; {reason}".format_map(choice))
        _complete(plan, folder, stack)
        if plan.heads:
            run_heads(plan, folder, lambda: _connect(plan, stack))
    if report:
        acts_analysis.write_report([folder.path], folder.path / REPORT)
    return read_status(folder.path, verify=False)  # each part was verified at the start, or written since


@contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    try:
        with interrupted_by_sigterm():
            yield
    except (KeyboardInterrupt, Terminated):
        note(f"stopped. What was committed is kept; to go on, run the job again with --out {shlex.quote(str(folder))}")
        raise


def _complete(plan: Plan, folder: RunFolder, stack: ExitStack, *, development: bool = False) -> None:
    """Decode, verify and judge what the run lacks of the plan, or of its development sweeps."""
    manifest.name_configs(folder, plan)
    part = plan.development() if development else plan
    backlog = Backlog(part, folder)
    if backlog.samples():
        # Before the manifest changes, so that a refused job leaves the run as it was.
        _connect(plan, stack, weights=not all(map(backlog.is_traced, part.groups)))
    # A finished sweep must not take the chosen counts off the manifest.
    if backlog.samples() or backlog.retired or not development or not manifest.read_if_any(folder):
        manifest.update(folder, plan)
        retiring.follow_manifest(folder)
    elif manifest.read(folder)["grading_version"] != grading.VERSION:
        manifest.set_grading_version(folder, None)
    if regraded := revise.follow_plan(folder, part):
        note(f"graded {regraded:,} stored samples again")
    if not development:
        manifest.set_grading_version(folder, grading.VERSION)
    if backlog.samples():
        _decode(part, folder, backlog, "development samples" if development else "samples")
    for stage in _later_stages(part, folder):
        try:
            if prompts := stage.unasked():
                if stage.model:
                    _connect(plan, stack)
                stage.ask(prompts)
        finally:
            stage.write_verdicts()


def _connect(plan: Plan, stack: ExitStack, *, weights: bool = True) -> None:
    from acts_ray.runtime import cluster, stage  # Ray takes seconds to import, and a finished run needs none

    stack.enter_context(cluster.connected())
    for model in plan.models if weights else ():
        stage.allot(plan, model)


def _decode(plan: Plan, folder: RunFolder, backlog: Backlog, noun: str) -> None:
    """One model after another: none is loaded twice, and none waits for a GPU that another holds."""
    from acts_ray.runtime.stage import Sink, Stream, replay_stage, run_stage

    def through(stage: Callable[..., None], model: Model, sink: Sink) -> None:
        if groups := [group for group in plan.groups if group.model is model and backlog.units(group)]:
            work, units = chain.from_iterable(map(backlog.work, groups)), sum(map(backlog.units, groups))
            methods = sorted({config.method for group in groups for config in group.configs})
            stage(plan, model, Stream(work, units, methods, _context(groups, methods)), sink, progress)
            writer.commit()

    writer = Writer(folder, backlog.failed)
    try:
        with Progress(plan.samples, plan.samples - backlog.samples(), noun) as progress:
            for model in plan.models:
                if all(backlog.is_traced(group) for group in plan.groups if group.model is model):
                    through(replay_stage, model, _Striking(writer, backlog))
                through(run_stage, model, writer)
    finally:
        writer.commit()


class _Striking:
    """A sink that also takes its samples off the backlog, so that the next stage gets only the rest."""

    def __init__(self, writer: Writer, backlog: Backlog) -> None:
        self._writer, self._backlog, self.commit_if_due = writer, backlog, writer.commit_if_due

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._writer.add(samples, traces)
        self._backlog.strike(samples)


def _context(groups: Sequence[Group], methods: Sequence[str]) -> int:
    return max(group.context for group in groups) + (USER_METHOD_ROOM if any(map(is_plugin, methods)) else 16)


def _later_stages(plan: Plan, folder: RunFolder) -> Iterator[VerifierStage | JudgeStage]:
    verifiers = {config.verifier for group in plan.groups for config in group.configs}
    yield from (VerifierStage(plan, folder, model) for model in plan.models if model.name in verifiers)
    for dataset in plan.datasets:
        if dataset.judge:
            yield JudgeStage(plan, folder, dataset, dataset.judge)

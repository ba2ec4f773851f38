"""A job from start to finish: plan, resume, decode, verify, judge, study heads, report."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import acts_analysis
from acts_analysis.io.layout import REPORT
from acts_analysis.io.locations import RunPath
from acts_analysis.support.argument_types import Positive
from acts_analysis.support.arguments import Wanted
from acts_ray import grading
from acts_ray.heads.stage import run_heads
from acts_ray.job.plan import Plan
from acts_ray.results import (
    answer_groups,
    changes,
    confidences,
    manifest,
    ownership,
    pruning,
    recovery,
    retirement,
    revise,
)
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.results.meter import Meter, recording, stored_usage
from acts_ray.results.status import Status, read_status
from acts_ray.runs import demo_choice, tracking
from acts_ray.runs.decode import decode
from acts_ray.runs.plan import continuing, make_plan
from acts_ray.runs.scoring.judge import judge_stage
from acts_ray.runs.scoring.stage import ScoringStage
from acts_ray.runs.scoring.verifier import VerifierStage
from acts_ray.runtime.launcher import Launcher, RayLauncher
from acts_ray.support.arguments import checked
from acts_ray.support.errors import InputError, at
from acts_ray.support.progress import note
from acts_ray.support.termination import Terminated, interrupted_by_sigterm

_Job = Annotated[
    str | Path | Mapping[str, Any],
    Wanted(words="a job file's path, its content as a mapping, or a shipped job's name", holds=lambda job: job != ""),
]
_Folder = Annotated[str | Path, Wanted(words="the path of a folder", holds=bool)]
_Overrides = Annotated[
    Mapping[str, Any],
    Wanted(
        words="a mapping such as {'budget.think': 512}",
        holds=lambda keys: all(key and isinstance(key, str) for key in keys),
    ),
]


@checked
def run(
    job: _Job,
    *,
    out: RunPath | None = None,
    data_dir: _Folder | None = None,
    limit: Positive | None = None,
    overrides: _Overrides | None = None,
    report: bool = True,
    local: bool = False,
) -> Status:
    """Run or resume a job, as `acts run` does. `job` is a file, a shipped job's name, or a job file's content."""
    given = None if out is None else RunFolder(out)
    plan = make_plan(job, data_dir=data_dir, limit=limit, overrides=overrides)
    return run_plan(plan, given, report=report, local=local)


def run_plan(
    plan: Plan,
    folder: RunFolder | None,
    *,
    report: bool,
    local: bool,
    tuner: Callable[[Plan, RunFolder, Launcher], None] | None = None,
) -> Status:
    """Do the same for a job that is planned already. A `tuner` takes the place of the stages."""
    folder = folder or RunFolder(Path("runs", plan.name))
    folder.check_lasts()
    tracking.check(plan)
    for dataset in plan.datasets:
        if dataset.judge and dataset.judge.endpoint:
            with plan.source.errors(), at(*dataset.place, "judge"):
                dataset.judge.endpoint.check()
    for warning in plan.warnings:
        note(f"warning: {warning}")
    with _resumable(folder), folder.writing(plan.job.timeouts.storage):
        ownership.check(folder, plan)
        recovery.recover(folder)
        plan = continuing(plan, manifest.known_identities(folder))
        if earlier := manifest.read_if_any(folder):
            if earlier["tuning"] and not tuner:
                raise InputError(
                    f"{folder} holds a tune, which only `acts tune` can go on with; give --out another folder"
                )
            for reason in () if tuner else changes.reasons(earlier, plan):  # a tune refuses such changes
                note(reason)
        meter = Meter(plan.job.limits, stored_usage(folder))
        local = local or all(model.spec.runs_in_driver for model in plan.models)
        # The usage is stored before Ray is left, which takes longer than a stopped job may have.
        with (Launcher if local else RayLauncher)(plan.inputs, meter) as launcher, recording(folder, meter):
            (tuner or _all_stages)(plan, folder, launcher)
    if report:
        acts_analysis.write_report([folder.path], folder.path / REPORT)
    status = read_status(folder.path, verify=False)  # each part was verified at the start, or written since
    tracking.log_run(plan, folder, status)
    return status


@contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    try:
        with interrupted_by_sigterm():
            yield
    except (KeyboardInterrupt, Terminated):
        note(f"stopped. What was committed is kept; to go on, run the job again with --out {shlex.quote(str(folder))}")
        raise


def with_chosen_demos(plan: Plan, folder: RunFolder, launcher: Launcher) -> Plan:
    """Run the sweeps of `demos: auto`, and give the plan with the counts that they choose."""
    if not plan.sweeps:
        return plan
    _complete(plan, folder, launcher, development=True)
    plan = plan.with_choices(demo_choice.choose(plan, folder))
    for choice in plan.choices.values():
        note("{model} on {task}, {label}: N = {demos}; {reason}".format_map(choice))
    return plan


def adopt(plan: Plan, folder: RunFolder, backlog: Backlog, launcher: Launcher, *, development: bool = False) -> None:
    """Make the plan the run's job, and bring its stored samples up to date, unless its work cannot be done."""
    part = plan.development() if development else plan
    pruning.refuse_decoding(folder, backlog.samples())
    with plan.source.errors():
        confidences.check_stored(folder, part, backlog)
    if backlog.samples():
        # Before the manifest changes, so that a refused job leaves the run as it was.
        launcher.check(weights=not all(map(backlog.is_traced, part.groups)))
    # A finished sweep must not take the chosen counts off the manifest.
    if backlog.samples() or backlog.retired or not development or not manifest.read_if_any(folder):
        manifest.update(folder, plan)
        retirement.follow_manifest(folder)
    elif manifest.read(folder)["grading_version"] != grading.VERSION:
        manifest.set_grading_version(folder, None)
    if regraded := revise.follow_plan(folder, part):
        note(f"graded {regraded:,} stored samples again")
    if not development:
        manifest.set_grading_version(folder, grading.VERSION)
    if backlog.samples():
        revise.add_columns(folder)


def _all_stages(plan: Plan, folder: RunFolder, launcher: Launcher) -> None:
    plan = with_chosen_demos(plan, folder, launcher)
    _complete(plan, folder, launcher)
    if plan.heads:
        run_heads(plan, folder, launcher)


def _complete(plan: Plan, folder: RunFolder, launcher: Launcher, *, development: bool = False) -> None:
    """Decode, verify and judge what the run lacks of the plan, or of its development sweeps."""
    manifest.name_configs(folder, plan)
    part = plan.development() if development else plan
    backlog = Backlog(part, folder)
    adopt(plan, folder, backlog, launcher, development=development)
    if backlog.samples():
        decode(plan, folder, backlog, launcher, development=development)
    if not development:
        launcher.release()
    for stage in _scoring_stages(part, folder):
        stage.run(launcher)
    if not development:
        answer_groups.update(folder)


def _scoring_stages(plan: Plan, folder: RunFolder) -> Iterator[ScoringStage]:
    verifiers = {config.verifier for group in plan.groups for config in group.configs}
    yield from (VerifierStage(plan, folder, model) for model in plan.models if model.name in verifiers)
    yield from (judge_stage(plan, folder, dataset, dataset.judge) for dataset in plan.datasets if dataset.judge)

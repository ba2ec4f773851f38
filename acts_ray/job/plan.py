"""Checks a job from end to end, without weights or Ray, and counts its work."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acts_ray import plugins
from acts_ray.errors import InputError, at
from acts_ray.job import lengths, models
from acts_ray.job.datasets import Dataset, read_datasets
from acts_ray.job.groups import Group, make_groups
from acts_ray.job.models import Model
from acts_ray.job.schema import JobFile, Replicas, Timeouts
from acts_ray.job.source import Source, read
from acts_ray.job.variants import read_variants
from acts_ray.judging.judge import resolve_judge
from acts_ray.settings import check

MAX_CONFIGS = 200_000  # over all models and tasks
MAX_SAMPLES = 200_000_000  # the driver keeps a byte for each


@dataclass(frozen=True)
class Plan:
    source: Source
    job: JobFile
    replicas: Replicas
    timeouts: Timeouts
    models: list[Model]
    datasets: list[Dataset]
    groups: list[Group]
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.job.name or self.source.default_name

    @property
    def samples(self) -> int:
        return sum(group.samples for group in self.groups)

    def counts(self) -> dict[str, Any]:
        most = [lengths.most_tokens(group) for group in self.groups]
        return {
            "name": self.name,
            "samples": self.samples,
            "units": sum(group.units for group in self.groups),
            "configurations": sum(len(group.configs) for group in self.groups),
            "longest_prompt": max(group.longest_prompt for group in self.groups),
            "prompt_tokens": sum(group.prompt_tokens * group.units // len(group.cases) for group in self.groups),
            "max_tokens": None if None in most else sum(filter(None, most)),
            "labels": list({config.label: None for group in self.groups for config in group.configs}),
            "warnings": self.warnings,
        }

    def user_code(self) -> dict[str, bytes]:
        """The sources that replicas need for the user's methods and graders."""
        names = {config.method for group in self.groups for config in group.configs}
        names |= {dataset.task.grader for dataset in self.datasets}
        packs = (plugins.sources(name, self.source.folder) for name in names if plugins.is_plugin(name))
        return {path: source for pack in packs for path, source in pack.items()}


def make_plan(
    job: str | Path | Mapping[str, Any],
    *,
    data_dir: str | Path | None = None,
    limit: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Plan:
    source = read(job)
    for key, value in (overrides or {}).items():
        source.set(key, value)
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, got {limit}")
    if data_dir is not None and not Path(data_dir).is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder")
    with source.errors():
        return _plan(source, None if data_dir is None else Path(data_dir).resolve(), limit)


def _plan(source: Source, data_dir: Path | None, limit: int | None) -> Plan:
    """Quick checks come first, so that a typo is reported at once."""
    job = check(JobFile, source.data)
    if job.name and (Path(job.name).name != job.name or job.name == ".." or not job.name.isprintable()):
        raise InputError(f"it names the run's folder, so it cannot be {job.name!r}", "name")
    with at("replicas"):
        replicas = check(
            Replicas, dict.fromkeys(("min", "max"), job.replicas) if type(job.replicas) is int else job.replicas
        )
        if replicas.max is not None and replicas.min > replicas.max:
            raise InputError(f"min ({replicas.min}) is above max ({replicas.max})")
    with at("timeouts"):
        timeouts = check(Timeouts, job.timeouts)
    variants = read_variants(job, source.folder)
    entries = models.read_entries(job.models)
    datasets = read_datasets(job.tasks, source.folder, data_dir, limit)
    evaluated = sum(entry.evaluate for _, entry in entries)
    if not evaluated:
        raise InputError("every model has `evaluate: false`", "models")
    if (count := evaluated * len(datasets) * len(variants)) > MAX_CONFIGS:
        raise InputError(f"the job has {count:,} configurations; the limit is {MAX_CONFIGS:,}")

    resolved: list[Model] = []
    for place, entry in entries:
        with at(*place):
            model = models.resolve(entry, place, source.folder)
            for twin in (other for other in resolved if other.identity == model.identity):
                raise InputError(f"{model.name!r} is the same model as {twin.name!r}, with the same settings")
        resolved.append(model)
    for dataset in datasets:
        if dataset.task.grader == "judge":
            with at(*dataset.place):
                dataset.judge = resolve_judge(dataset.judge_entry, resolved)
    groups = [
        group
        for model in resolved
        if model.evaluate
        for dataset in datasets
        for group in make_groups(job, model, dataset, variants)
    ]
    plan = Plan(source, job, replicas, timeouts, resolved, datasets, groups, [])
    if plan.samples > MAX_SAMPLES:
        raise InputError(f"the job has {plan.samples:,} samples; the limit is {MAX_SAMPLES:,}")
    lengths.measure(groups)
    plan.warnings.extend(_warnings(plan))
    return plan


def _warnings(plan: Plan) -> list[str]:
    found = [
        f"{model.name} is simulated: its results say nothing of any model" for model in plan.models if model.simulated
    ]
    if plan.job.seeds > 1 and any(config.seeds == 1 for group in plan.groups for config in group.configs):
        found.append("greedy configurations run with one seed, since others could not differ")
    for dataset in plan.datasets:
        task = dataset.task
        found += [f"{task.name}: {note}" for note in task.notes]
        if bad := dataset.ungradable(plan.source.folder):
            found.append(
                f"{task.name}: {len(bad)} of {len(task.instances)} gold answers do not match themselves under the "
                f"{task.grader} grader, such as {bad[0].gold!r:.60} (instance {bad[0].id})"
            )
    for group in plan.groups:
        if group.prompt.style == "cot" and not group.dataset.judge and not all(demo.solution for demo in group.demos):
            found.append(f"{group.dataset.task.name}: demonstrations with no worked solution show only their answer")
    return list(dict.fromkeys(found))

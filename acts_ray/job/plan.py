"""Checks a job from end to end, without weights or Ray, and counts its work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from pathlib import Path
from typing import Any

from acts_ray import plugins
from acts_ray.errors import InputError, at
from acts_ray.job import lengths, models
from acts_ray.job.datasets import Dataset, read_datasets
from acts_ray.job.development import Sweep, development_split, plan_sweep
from acts_ray.job.groups import Group, make_groups
from acts_ray.job.heads import HeadsPlan, plan_heads
from acts_ray.job.models import Model
from acts_ray.job.prompts import read_prompts
from acts_ray.job.schema import Development, JobFile, Replicas, Timeouts
from acts_ray.job.source import Source, read
from acts_ray.job.variants import Variant, read_variants
from acts_ray.job.warnings import find_warnings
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
    variants: list[Variant]  # those with a set number of demonstrations
    user_code: Mapping[str, bytes]  # as it was when the ids were made, whatever is edited during the run
    sweeps: list[Sweep] = field(default_factory=list)  # the others
    choices: Mapping[Sweep, Mapping[str, Any]] = field(default_factory=dict)  # once the sweeps have run
    groups: list[Group] = field(default_factory=list)
    heads: HeadsPlan | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.job.name or self.source.default_name

    @property
    def samples(self) -> int:
        return sum(group.samples for group in self._all_groups)

    def counts(self) -> dict[str, Any]:
        groups = self._all_groups
        most = [lengths.most_tokens(group) for group in groups]
        units = [group.units() for group in groups]
        labels = [config.label for group in self.groups for config in group.configs]
        labels += [sweep.at(0).label(sweep.model.dialect.profile) for sweep in self.sweeps]
        return {
            "name": self.name,
            "samples": self.samples,
            "units": sum(units),
            "configurations": sum(len(group.configs) for group in groups),
            "longest_prompt": max(group.longest_prompt for group in groups),
            "prompt_tokens": round(sum(group.mean_prompt * count for group, count in zip(groups, units, strict=True))),
            "max_tokens": None if None in most else sum(filter(None, most)),
            "max_head_trials": self.heads.most_trials if self.heads else 0,
            "labels": list(dict.fromkeys(labels)),
            "warnings": self.warnings,
        }

    def with_choices(self, choices: Mapping[Sweep, Mapping[str, Any]]) -> "Plan":
        """The plan with its groups: those of the job's own counts, of the sweeps, and of the chosen counts."""
        by_name, groups = {model.name: model for model in self.models}, []
        for model, dataset in product((model for model in self.models if model.evaluate), self.datasets):
            sweeps = [sweep for sweep in self.sweeps if sweep.model is model]
            variants = [step for sweep in sweeps if sweep.development is dataset for step in sweep.steps.values()]
            if dataset.task.split != "dev":
                chosen = (sweep for sweep in sweeps if sweep.dataset is dataset and sweep in choices)
                count = dataset.own_demos
                variants = [variant if count is None else variant.with_demos(count) for variant in self.variants]
                variants += [sweep.at(choices[sweep]["demos"]) for sweep in chosen]
            groups += make_groups(self.job, model, dataset, variants, by_name)
        plan = replace(self, choices=choices, groups=groups)
        if plan.samples > MAX_SAMPLES:
            raise InputError(f"the job has {plan.samples:,} samples; the limit is {MAX_SAMPLES:,}")
        lengths.measure(groups)
        return plan

    def development(self) -> "Plan":
        """Only the sweeps."""
        return replace(self, sweeps=[], groups=[group for group in self.groups if group.dataset.task.split == "dev"])

    @property
    def _all_groups(self) -> list[Group]:
        return [*self.groups, *(sweep.largest for sweep in self.sweeps if sweep not in self.choices)]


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
    if "overflow" in source.data:
        raise InputError("is a setting of `prompts`, as in `prompts: {demos: 8, overflow: skip}`", "overflow")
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
    with at("development"):
        development = check(Development, job.development)
    variants = read_variants(job, source.folder)
    code = _sources({variant.method for variant in variants}, source.folder)
    entries = models.read_entries(job.models)
    datasets = read_datasets(job.tasks, source.folder, data_dir, limit)
    code = _sources({dataset.task.grader for dataset in datasets}, source.folder) | code
    evaluated = sum(entry.evaluate for _, entry in entries)
    if not evaluated:
        raise InputError("every model has `evaluate: false`", "models")
    if (count := evaluated * len(datasets) * len(variants)) > MAX_CONFIGS:
        raise InputError(f"the job has {count:,} configurations; the limit is {MAX_CONFIGS:,}")

    resolved: list[Model] = []
    for place, entry in entries:
        with at(*place):
            model = models.resolve(entry, place, source.folder)
            for twin in (
                other for other in resolved if other.identity == model.identity and other.evaluate and model.evaluate
            ):
                raise InputError(f"{model.name!r} is the same model as {twin.name!r}, with the same settings")
        resolved.append(model)
    for dataset in datasets:
        if dataset.task.grader == "judge":
            with at(*dataset.place):
                dataset.judge = resolve_judge(dataset.judge_entry, resolved)
    fixed = [variant for variant in variants if variant.prompt.demos != "auto"]
    plan = Plan(source, job, replicas, timeouts, resolved, datasets, fixed, code)
    if auto := [variant for variant in variants if variant.prompt.demos == "auto"]:
        plan = _with_sweeps(plan, auto, development.model_copy(update={"limit": min(development.limit, limit or inf)}))
    elif job.development:
        raise InputError("has no effect without `demos: auto` in `prompts`", "development")
    plan = plan.with_choices({})
    if not plan.samples:
        raise InputError("every prompt is over its cap, so `overflow: skip` leaves nothing to run", "budget")
    if job.heads is not None and job.heads is not False:
        prompts = read_prompts(job.prompts)
        with at("heads"):
            plan = replace(plan, heads=plan_heads(job.heads, job, resolved, datasets, prompts))
    plan.warnings.extend(find_warnings(plan))
    return plan


def _sources(names: set[str], folder: Path) -> dict[str, bytes]:
    packs = (plugins.sources(name, folder) for name in names if plugins.is_plugin(name))
    return {path: text for pack in packs for path, text in pack.items()}


def _with_sweeps(plan: Plan, variants: list[Variant], settings: Development) -> Plan:
    by_name, splits = {model.name: model for model in plan.models}, []
    for dataset in plan.datasets:
        with at(*dataset.place):
            splits.append((dataset, development_split(dataset, settings, variants)))
    sweeps = [
        plan_sweep(plan.job, settings, model, pair, variant, by_name)
        for model, pair, variant in product(plan.models, splits, variants)
        if model.evaluate
    ]
    # Variants that cannot differ on a model, such as its thinking budgets if it has no thinking, are swept once.
    distinct = {(tuple(sweep.config_ids), sweep.variant.prompt): sweep for sweep in reversed(sweeps)}
    planned = replace(plan, sweeps=list(distinct.values())[::-1], datasets=plan.datasets + [dev for _, dev in splits])
    planned.with_choices({sweep: {"demos": min(sweep.steps)} for sweep in planned.sweeps})  # to check the labels now
    return planned

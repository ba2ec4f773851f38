"""Gives every configuration of a job its id, checks that its prompts fit, and counts the work."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from typing import Any, Protocol

from acts_ray.job import lengths
from acts_ray.job.configs import make_groups
from acts_ray.job.datasets import Dataset
from acts_ray.job.development import Sweep, development_split, plan_sweep
from acts_ray.job.golds import with_readable_golds
from acts_ray.job.groups import Group
from acts_ray.job.identities import Identities
from acts_ray.job.inputs import Inputs
from acts_ray.job.models import Model
from acts_ray.job.needs import applicable
from acts_ray.job.schema import Development, JobFile
from acts_ray.job.size import check_samples
from acts_ray.job.source import Source
from acts_ray.job.variant import Variant
from acts_ray.job.warnings import find_warnings
from acts_ray.support.errors import InputError, at


class HeadStudies(Protocol):
    """What a plan shows of its `heads` section, which that package plans."""

    @property
    def most_trials(self) -> int: ...

    def describe(self) -> dict[str, Any]: ...

    def summary(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Plan:
    inputs: Inputs
    identities: Identities
    datasets: list[Dataset]  # with the development splits
    variants: list[Variant]  # those with a set number of demonstrations
    sweeps: list[Sweep] = field(default_factory=list)  # the others
    choices: Mapping[Sweep, Mapping[str, Any]] = field(default_factory=dict)  # once the sweeps have run
    groups: list[Group] = field(default_factory=list)
    heads: HeadStudies | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def source(self) -> Source:
        return self.inputs.source

    @property
    def job(self) -> JobFile:
        return self.inputs.job

    @property
    def models(self) -> list[Model]:
        return self.inputs.models

    @property
    def name(self) -> str:
        return self.inputs.name

    @property
    def samples(self) -> int:
        return sum(group.samples for group in self._all_groups)

    def counts(self) -> dict[str, Any]:
        groups = self._all_groups
        most = [lengths.most_tokens(group) for group in groups]
        units = [group.units() for group in groups]
        labels = [config.label for group in self.groups for config in group.configs]
        labels += [sweep.label for sweep in self.sweeps]
        return {
            "name": self.name,
            "samples": self.samples,
            "units": sum(units),
            "configurations": sum(len(group.configs) for group in groups),
            "longest_prompt": max(group.longest_prompt for group in groups),
            "prompt_tokens": round(sum(group.mean_prompt * count for group, count in zip(groups, units, strict=True))),
            "max_tokens": None if None in most else sum(filter(None, most)),
            "prices": lengths.prices(groups),
            "max_head_trials": self.heads.most_trials if self.heads else 0,
            "labels": list(dict.fromkeys(labels)),
            "warnings": self.warnings,
        }

    def units_by_model(self) -> Counter[str]:
        units: Counter[str] = Counter()
        for group in self._all_groups:
            units[group.model.name] += group.units()
        return units

    def with_choices(self, choices: Mapping[Sweep, Mapping[str, Any]]) -> "Plan":
        """Give the plan with its groups: those of the job's own counts, of the sweeps, and of the chosen counts."""
        by_name, groups = {model.name: model for model in self.models}, []
        for model, dataset in product((model for model in self.models if model.evaluate), self.datasets):
            if model.pools and dataset.task.name not in model.pools:
                continue
            sweeps = [sweep for sweep in self.sweeps if sweep.model is model]
            variants = [step for sweep in sweeps if sweep.development is dataset for step in sweep.steps.values()]
            if dataset.task.split != "dev":
                chosen = (sweep for sweep in sweeps if sweep.dataset is dataset and sweep in choices)
                variants = dataset.own_variants(self.variants)
                variants += [sweep.at(choices[sweep]["demos"]) for sweep in chosen]
            groups += make_groups(self.job, model, dataset, variants, by_name)
        plan = replace(self, choices=choices, groups=groups)
        check_samples(plan.samples)
        lengths.measure(groups)
        return plan

    def development(self) -> "Plan":
        """Give the plan of the sweeps alone."""
        return replace(self, sweeps=[], groups=[group for group in self.groups if group.dataset.task.split == "dev"])

    @property
    def _all_groups(self) -> list[Group]:
        return [*self.groups, *(sweep.largest for sweep in self.sweeps if sweep not in self.choices)]


def plan_samples(inputs: Inputs, identities: Identities) -> Plan:
    job = inputs.job
    datasets = [replace(dataset, identity=identities.tasks[dataset.task.name]) for dataset in inputs.datasets]
    code = {name: identities.methods[key] for name, (key, _) in inputs.user_methods.items()}
    variants = [
        replace(variant, code=" ".join(code[name] for name in variant.methods if name in code) or None)
        for variant in inputs.variants
    ]
    fixed = [variant for variant in variants if variant.prompt.demos != "auto"]
    plan = Plan(inputs=inputs, identities=identities, datasets=datasets, variants=fixed)
    if auto := [variant for variant in variants if variant.prompt.demos == "auto"]:
        limit = min(job.development.limit, inputs.limit or inf)
        plan = _with_sweeps(plan, auto, job.development.model_copy(update={"limit": limit}))
    elif job.development.model_fields_set:
        raise InputError("has no effect without `demos: auto` in `prompts`", "development")
    plan = plan.with_choices({})
    if not plan.samples:
        raise InputError("every prompt is over its cap, so `overflow: skip` leaves nothing to run", "budget")
    groups = [*plan.groups, *(sweep.largest for sweep in plan.sweeps)]
    warnings = find_warnings(job, plan.models, plan.datasets, groups)
    return replace(plan, warnings=list(dict.fromkeys(warnings)))


def _with_sweeps(plan: Plan, variants: list[Variant], settings: Development) -> Plan:
    by_name, drawn = {model.name: model for model in plan.models}, []
    for dataset in plan.datasets:
        with at(*dataset.place):
            if not dataset.task.has_gold:
                raise InputError("`demos: auto` chooses by accuracy, so it needs gold answers", "target")
            drawn.append(development_split(dataset, settings, variants))
    splits = list(zip(plan.datasets, with_readable_golds(drawn, variants, plan.source.folder), strict=True))
    sweeps = [
        plan_sweep(plan.job, settings, model, pair, variant, by_name)
        for model, pair in product(plan.models, splits)
        if model.evaluate
        for variant in applicable(model, variants)
    ]
    # Variants that cannot differ on a model, such as its thinking budgets if it has no thinking, are swept once.
    distinct = {(tuple(sweep.config_ids), sweep.variant.prompt): sweep for sweep in reversed(sweeps)}
    planned = replace(plan, sweeps=list(distinct.values())[::-1], datasets=plan.datasets + [dev for _, dev in splits])
    planned.with_choices({sweep: {"demos": min(sweep.steps)} for sweep in planned.sweeps})  # to check the labels now
    return planned

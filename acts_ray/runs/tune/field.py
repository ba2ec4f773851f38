"""The configurations of one model and task that a tune sets against each other, and what it refuses to tune."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
import polars as pl

from acts_analysis.support.errors import AnalysisError
from acts_analysis.tables.baselines import ask_for_baseline, main_baselines
from acts_ray.grading import GradingProcess, Rubric, Submission
from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.job.schema import Tuning
from acts_ray.job.work import Config
from acts_ray.support.errors import InputError, at
from acts_ray.support.plugins import is_plugin
from acts_ray.tasks.instances import fingerprint


@dataclass(eq=False, kw_only=True)
class Field:
    model: Model
    dataset: Dataset
    groups: list[Group]
    settings: Tuning

    @cached_property
    def configs(self) -> dict[str, tuple[Group, Config]]:
        return {config.id: (group, config) for group in self.groups for config in group.configs}

    @property
    def candidates(self) -> list[str]:
        return [each for each in self.configs if each != self.baseline]

    @cached_property
    def baseline(self) -> str:
        """Analysis tells efforts apart by what they spent, which is not known yet. So all guesses must agree."""
        cells = pl.DataFrame(list(map(self._cell, self.configs.values())), schema_overrides={"prompt_budget": pl.Int64})
        try:
            guesses = [
                main_baselines(cells.with_columns(tokens=sign * (pl.int_range(pl.len()) + 1)), self.settings.baseline)
                for sign in (1, -1)
            ]
        except AnalysisError as error:
            raise InputError(str(error), "tune", "baseline") from None
        found = {cell["id"]: cell for guess in guesses for own in guess.values() for cell in own}
        if len(found) > 1:
            raise InputError(ask_for_baseline(list(found.values())))
        return next(iter(found))

    @property
    def has_labels(self) -> bool:
        return self.settings.labels and self.dataset.task.has_gold

    @property
    def cost(self) -> str:
        """As in analysis, by default it is the price, or else tokens, with the prompt's where prompts differ."""
        if self.settings.cost:
            return self.settings.cost
        return "price" if self.model.price else "tokens_with_prompt" if len(self.groups) > 1 else "tokens"

    @property
    def chance(self) -> float:
        """Give the accuracy of guessing. Where a pool does not list the options, its gold answers show them."""
        instances = self.dataset.task.instances
        if self.dataset.task.grader not in ("choice", "label"):
            return 0.0
        golds = max(2, len({each.gold for each in instances}))
        return fmean(1 / (len(each.options) or golds) for each in instances)

    @cached_property
    def indices(self) -> dict[str, int]:
        return {instance: index for index, instance in enumerate(self.dataset.hashes)}

    def expected(self, config_id: str, instance: str) -> int:
        """Count a configuration's samples of an instance."""
        group, config = self.configs[config_id]
        if group.cuts is None:
            return len(group.orderings) * config.seeds
        return int(np.count_nonzero(group.wanted_of(self.indices[instance])[..., group.configs.index(config)]))

    def shares_traces(self, config_id: str) -> bool:
        (group, config), (theirs, baseline) = self.configs[config_id], self.configs[self.baseline]
        return group is theirs and config.sampling == baseline.sampling

    def units(self) -> list[list[str]]:
        """Give the instances that count as one: those with the same prompt, and those of one cluster."""
        merged: dict[str, list[str]] = {}
        owner: dict[str, list[str]] = {}  # an instance's hash -> the keys that lead to its unit
        for instance, own in zip(self.dataset.task.instances, self.dataset.hashes, strict=True):
            keys = [fingerprint(instance), *([f"cluster {instance.cluster}"] if instance.cluster else [])]
            unit, *others = [merged.setdefault(key, []) for key in keys]
            unit.append(own)
            owner[own] = keys
            for other in (each for each in others if each is not unit):
                small, unit = sorted((other, unit), key=len)
                unit += small
                merged |= {key: unit for moved in small for key in owner[moved]}
            merged |= dict.fromkeys(keys, unit)
        return sorted(sorted(unit) for unit in {id(unit): unit for unit in merged.values()}.values())

    def _cell(self, pair: tuple[Group, Config]) -> dict[str, object]:
        group, config = pair
        return {
            "id": config.id,
            "model": self.model.name,
            "task": self.dataset.task.name,
            "label": config.label,
            "demos": group.demo_count,
            "method": config.method,
            "params": config.params,
            "prompt": group.prompt.style,
            "prompt_params": json.dumps(json.loads(config.prompt_params), sort_keys=True),
            "think_budget": config.think,
            "answer_budget": config.answer,
            "prompt_budget": config.prompt_budget,
        }


def fields_of(plan: Plan) -> Iterator[Field]:
    by_pair: dict[tuple[str, Dataset], list[Group]] = {}
    for group in (group for group in plan.groups if group.dataset.task.split != "dev"):
        by_pair.setdefault((group.model.name, group.dataset), []).append(group)
    for groups in by_pair.values():
        yield Field(model=groups[0].model, dataset=groups[0].dataset, groups=groups, settings=plan.job.tune)


def check_tunable(plan: Plan) -> None:
    """Refuse what has no verdict as soon as it is decoded, or is no single policy."""
    if plan.heads:
        raise InputError("is a study of its own; run it with `acts run`", "heads")
    for dataset in plan.datasets:
        with at(*dataset.place):
            _check_task(dataset, plan)
    read_by: dict[tuple[str, str], Dataset] = {}
    for group in plan.groups:
        if (other := read_by.setdefault((group.model.name, group.id), group.dataset)) is not group.dataset:
            names = f"{other.task.name} and {group.dataset.task.name}"
            raise InputError(f"{names} grade the same replies; choose one with `filter` or `metric`", *other.place)
    for field in fields_of(plan):
        named = [(config.label, group.demo_count) for group, config in field.configs.values()]
        if len(set(named)) < len(named):
            raise InputError("a policy has one set of demonstrations, so give one `demo_seed`", "prompts")
        if any(config.verifier for _, config in field.configs.values()):
            raise InputError("a tune cannot wait for a second model's ratings; leave `verifier` out", "methods")
        if field.cost == "price" and not field.model.price:
            raise InputError(f"{field.model.name} has no `price`", "tune", "cost")
        if field.cost == "tokens_with_prompt" and field.model.pools:
            raise InputError("a pool does not record its prompts", "tune", "cost")
        if not plan.sweeps and not field.candidates:
            raise InputError("there is only the baseline, and so nothing to choose among", "methods")


def _check_task(dataset: Dataset, plan: Plan) -> None:
    task = dataset.task
    if dataset.judge:
        raise InputError(f"{task.name} is judged after it is decoded, so a tune cannot steer by it; use `acts run`")
    if is_plugin(task.grader) and not (plan.job.tune.labels and task.has_gold):
        rubric = Rubric(grader=task.grader, accepted=(task.instances[0].gold or "0",))
        texts = [f"Answer: {rubric.accepted[0]}", rf"\boxed{{{rubric.accepted[0]}}}", rubric.accepted[0]]
        with GradingProcess(str(plan.source.folder)) as grader:
            verdicts = grader.grade(Submission(rubric=rubric.to_json(), texts=[text]) for text in texts)
        if all(verdict.answered and verdict.answers == [None] for verdict in verdicts):
            raise InputError(
                f"without labels a tune compares answers, and {task.grader} gives none; return (answer, verdict)",
                "grader",
            )

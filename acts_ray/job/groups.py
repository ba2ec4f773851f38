"""Sorts configurations into groups that share their prompts, and gives each its id."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from acts_ray.errors import InputError, at
from acts_ray.hashing import digest
from acts_ray.job.datasets import Dataset
from acts_ray.job.models import Model
from acts_ray.job.schema import JobFile, PromptEntry
from acts_ray.job.variants import Variant
from acts_ray.job.work import Case, Cell, Config
from acts_ray.prompts.demos import orderings
from acts_ray.prompts.styles import Style
from acts_ray.tasks.task import Instance


@dataclass(eq=False)
class Group:
    """One model, task, prompt style and set of demonstrations. Its cells are their orderings."""

    job: JobFile
    model: Model
    dataset: Dataset
    prompt: PromptEntry
    configs: list[Config] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)  # one for each config
    longest_prompt: int = 0
    prompt_tokens: int = 0  # of all instances in one ordering; both are set by the length check

    def __post_init__(self) -> None:
        self.style = Style(self.prompt.style, self.dataset.task)
        self.stop = self.style.stop(self.prompt.demos)
        with at(*self.dataset.place):
            self.demos = self.dataset.demos(self.prompt.demos, self.prompt.demo_seed)
        self.orderings = orderings(self.prompt.demos, self.job.orderings, self.prompt.demo_seed)
        wording = self.style.prefix(self.demos), self.style.query(Instance("", "?", "")), self.stop
        self.id = digest(self.model.identity, self.dataset.task.name, self.prompt.style, self.prompt.demo_seed, wording)

    @property
    def cases(self) -> list[Case]:
        return self.dataset.cases(self.style)

    @property
    def share(self) -> bool:
        return self.job.share and self.job.timing != "isolated"

    @property
    def prompts(self) -> int:
        return len(self.dataset.task.instances) * len(self.orderings)

    @property
    def samples(self) -> int:
        return self.prompts * sum(config.seeds for config in self.configs)

    @property
    def units(self) -> int:
        return self.prompts * max(config.seeds for config in self.configs) if self.share else self.samples

    def prefix(self, ordering: int) -> str:
        return self.style.prefix([self.demos[index] for index in self.orderings[ordering]])

    def cell(self, ordering: int) -> Cell:
        task = self.dataset.task
        columns = {
            "model": self.model.name,
            "simulated": self.model.simulated,
            "task": task.name,
            "split": task.split,
            "metric": task.metric,
            "prompt": self.prompt.style,
            "demos": self.prompt.demos,
            "demos_used": len(self.demos),
            "demo_seed": self.prompt.demo_seed,
            "ordering": ordering,
        }
        timed, graded = self.job.timing == "isolated", self.dataset.judge is None
        return Cell(
            self.id, ordering, self.prefix(ordering), self.stop, self.configs, columns, self.share, timed, graded
        )

    def configure(self, variant: Variant) -> Config:
        profile = self.model.dialect.profile
        if variant.needs_thinking and (variant.watch_eos or not profile.thinks):
            cause = "`watch: eos` leaves it none" if profile.thinks else f"{self.model.name} has none"
            fix = "" if profile.thinks else "; `profile: prompted` gives any chat model one"
            raise InputError(f"{variant.method} needs a thinking phase, and {cause}{fix}", *variant.place)
        sampling, params = variant.sampling_for(profile), variant.params(profile)
        think, answer = variant.budget.think if profile.thinks else 0, variant.budget.answer
        # Settings left at None are not hashed, so a method can gain an optional setting and keep its ids.
        deciding: list[Any] = [variant.method, variant.code, {k: v for k, v in params.items() if v is not None}]
        return Config(
            id=digest(self.id, deciding, sampling, think, answer, self.job.timing == "isolated"),
            method=variant.method,
            settings=variant.settings,
            watch_eos=variant.watch_eos and profile.thinks,
            sampling=sampling,
            think=think,
            answer=answer,
            seeds=self.job.seeds if sampling.temperature else 1,
            label=variant.label(profile),
            params=json.dumps(params, ensure_ascii=False),
        )


def make_groups(job: JobFile, model: Model, dataset: Dataset, variants: Sequence[Variant]) -> Iterator[Group]:
    groups: dict[PromptEntry, Group] = {}
    by_id: dict[str, Variant] = {}
    labels = set()
    for variant in variants:
        if variant.prompt not in groups:
            groups[variant.prompt] = Group(job, model, dataset, variant.prompt)
        group = groups[variant.prompt]
        config = group.configure(variant)
        if twin := by_id.get(config.id):  # it cannot differ, so it runs once
            if twin.own_label != variant.own_label:
                raise InputError(f"{config.label!r} is a configuration that has another label already", *variant.place)
            continue
        if (label := (config.label, variant.prompt.demos, variant.prompt.demo_seed)) in labels:
            raise InputError(f"two different configurations would be labelled {config.label!r}", *variant.place)
        labels.add(label)
        by_id[config.id] = variant
        group.configs.append(config)
        group.variants.append(variant)
    yield from groups.values()

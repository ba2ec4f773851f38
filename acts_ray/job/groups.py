"""Sorts configurations into groups that share their prompts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from acts_ray.decoding.dialect import VERIFY
from acts_ray.errors import InputError, at
from acts_ray.hashing import digest
from acts_ray.job import budgets
from acts_ray.job.configs import configure
from acts_ray.job.datasets import Dataset
from acts_ray.job.models import Model
from acts_ray.job.ruler import Ruler
from acts_ray.job.schema import JobFile, PromptEntry
from acts_ray.job.variants import Variant
from acts_ray.job.work import Case, Cell, Config
from acts_ray.prompts import overflow
from acts_ray.prompts.demos import orderings
from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.tasks.task import Instance

_PROBE = Instance("", "?", "", layout=("a", "b", "c"))  # its query stands for the wording of all


@dataclass(eq=False)
class Group:
    """One model, task, prompt style and set of demonstrations. Its cells are their orderings and cuts."""

    job: JobFile
    model: Model
    dataset: Dataset
    prompt: PromptEntry
    models: Mapping[str, Model] = field(default_factory=dict)  # all of the job's, for verifiers
    configs: list[Config] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)  # one for each config
    # Set by the length check.
    longest_prompt: int = 0
    mean_prompt: float = 0.0
    context: int = 0  # the longest sequence
    cuts: np.ndarray | None = None  # by ordering, instance and configuration; None if every prompt is whole

    def __post_init__(self) -> None:
        task, count, seed = self.dataset.task, int(self.prompt.demos), self.prompt.demo_seed
        with at(*self.dataset.place):
            self.style = self.dataset.style(self.prompt)
            self.demos = self.dataset.demos(count, seed)
        self.stop = self.style.stop(count)
        self.orderings = orderings(count, self.job.orderings, seed)
        wording = self.style.prefix(self.demos), self.style.query(_PROBE), self.stop
        # These act on each query in its own way, so one query does not show them.
        altered = [self.prompt.audit] if self.prompt.audit in ("shuffled_fields", "corrupted_delimiters") else []
        self.id = digest(self.model.identity, task.name, task.split, self.prompt.style, seed, wording, altered)

    @property
    def cases(self) -> list[Case]:
        return self.dataset.cases(self.style)

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler(self)

    @property
    def share(self) -> bool:
        return self.job.share and self.job.timing != "isolated"

    @property
    def prompts(self) -> int:
        return len(self.dataset.task.instances) * len(self.orderings)

    @property
    def samples(self) -> int:
        return sum((self.prompts - self.skipped(index)) * config.seeds for index, config in enumerate(self.configs))

    def skipped(self, config: int) -> int:
        return 0 if self.cuts is None else int(np.count_nonzero(self.cuts[..., config] == SKIPPED))

    def wanted(self) -> np.ndarray:
        """A flag for each of its samples, indexed by ordering, instance, seed and configuration."""
        seeds = np.array([config.seeds for config in self.configs])
        shape = (len(self.orderings), len(self.dataset.hashes), seeds.max(), len(seeds))
        flags = np.broadcast_to(np.arange(seeds.max())[:, None] < seeds, shape)
        return flags.copy() if self.cuts is None else flags & (self.cuts != SKIPPED)[:, :, None]

    def by_cut(self, flags: np.ndarray, ordering: int) -> Iterator[tuple[int, np.ndarray]]:
        """The flags of one ordering, apart for each prefix. Caps that cut a prompt alike share its unit."""
        if self.cuts is None:
            yield WHOLE, flags[ordering]
            return
        for cut in np.unique(self.cuts[ordering]).tolist():
            if cut != SKIPPED:
                yield cut, flags[ordering] & (self.cuts[ordering] == cut)[:, None]

    def units(self, flags: np.ndarray | None = None) -> int:
        """That hold the flagged samples, or all."""
        flags = self.wanted() if flags is None else flags
        parts = (part for ordering in range(len(flags)) for _, part in self.by_cut(flags, ordering))
        return sum(int(np.count_nonzero(part.any(-1) if self.share else part)) for part in parts)

    def prefix(self, ordering: int, cut: int = WHOLE) -> str:
        return overflow.prefix(self.style, self.demos, self.orderings[ordering], cut)

    def cap(self, variant: Variant) -> int:
        """The longest prompt that its budgets and the model's context allow."""
        room = self.model.spec.context - budgets.output_room(variant, self.model.dialect)
        return min(room, budgets.prompt_cap(variant, self.model.dialect) or room)

    def longest(self, variant: Variant) -> int:
        """The length of its longest prompt, after any cut."""
        return int(self.ruler.fit(self.cap(variant), variant.prompt.overflow)[1].max())

    def most_tokens(self, variant: Variant, verifier: str | None) -> int:
        """The most that one sample of a built-in method could be billed, were there no `budget.total`."""
        most = budgets.most_tokens(variant, self.model.dialect)
        if verifier:
            most += variant.settings["samples"] * self.verifier_context(verifier, variant.budget.answer)
        return most

    def verifier_wording(self, verifier: str) -> int:
        """What that model reads to rate a reply, apart from the question and the reply, with a margin for the tags."""
        dialect = self.models[verifier].dialect
        return len(dialect.prompt(self.style.prefix(()) + dialect.follow_up(VERIFY))) + 32

    def verifier_context(self, verifier: str, answer: int) -> int:
        """With a margin, since a reply's tokens are counted by another tokenizer."""
        queries = self.dataset.query_lengths(self.style, self.models[verifier].dialect.tokenizer)
        return self.verifier_wording(verifier) + int(queries.max()) + answer * 3 // 2

    def cell(self, ordering: int, cut: int = WHOLE) -> Cell:
        task = self.dataset.task
        columns = {
            "model": self.model.name,
            "simulated": self.model.simulated,
            "task": task.name,
            "split": task.split,
            "metric": task.metric,
            "prompt": self.prompt.style,
            "demos": len(self.demos),
            "demos_used": overflow.demos_used(len(self.demos), cut),
            "overflow": overflow.name(cut),
            "demo_seed": self.prompt.demo_seed,
            "ordering": ordering,
        }
        timed, graded = self.job.timing == "isolated", self.dataset.judge is None
        prefix = self.prefix(ordering, cut)
        return Cell(self.id, ordering, prefix, self.stop, self.configs, columns, self.share, timed, graded, cut)


def make_groups(
    job: JobFile, model: Model, dataset: Dataset, variants: Sequence[Variant], models: Mapping[str, Model]
) -> list[Group]:
    by_prompt: dict[PromptEntry, Group] = {}
    groups: dict[str, Group] = {}
    by_id: dict[str, int] = {}
    labels = set()
    for variant in variants:
        if variant.prompt not in by_prompt:
            group = Group(job, model, dataset, variant.prompt, models)
            by_prompt[variant.prompt] = groups.setdefault(group.id, group)
        group = by_prompt[variant.prompt]
        config = configure(group, variant)
        if (twin := by_id.get(config.id)) is not None:  # it cannot differ, so it runs once
            if group.variants[twin].own_label != variant.own_label and dataset.task.split != "dev":
                raise InputError(f"{config.label!r} is a configuration that has another label already", *variant.place)
            first = group.configs[twin]
            if group.cap(variant) < group.cap(group.variants[twin]):  # its prompts must fit the caps of both
                first, group.variants[twin] = replace(first, prompt_budget=config.prompt_budget), variant
            group.configs[twin] = replace(first, seeds=max(first.seeds, config.seeds))
            continue
        if (label := (config.label, variant.prompt.demos, variant.prompt.demo_seed)) in labels:
            raise InputError(f"two different configurations would be labelled {config.label!r}", *variant.place)
        labels.add(label)
        by_id[config.id] = len(group.configs)
        group.configs.append(config)
        group.variants.append(variant)
    return list(groups.values())

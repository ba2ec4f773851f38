"""Fits every prompt to its cap and its model's context, or says which does not fit."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

import numpy as np

from acts_ray.decoding.dialect import VERIFY
from acts_ray.errors import InputError
from acts_ray.job import budgets
from acts_ray.job.groups import Group
from acts_ray.job.variants import Variant
from acts_ray.job.work import Config
from acts_ray.plugins import is_plugin
from acts_ray.prompts import overflow
from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.tasks.task import Instance


class _Ruler:
    """A prompt's length is its query's plus its prefix's, so each of those is tokenized only once."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self.queries = group.dataset.query_lengths(group.style, group.model.dialect.tokenizer)
        self._longest = int(self.queries.argmax())
        self.overhead = cache(self._overhead)

    def _overhead(self, ordering: int, cut: int) -> int:
        group, index = self._group, self._longest
        text = group.prefix(ordering, cut) + group.cases[index].query
        return len(group.model.dialect.prompt(text)) - int(self.queries[index])

    def fit(self, cap: int, remedy: str) -> tuple[np.ndarray, np.ndarray]:
        """Each prompt's cut and length, by ordering and instance. One that no cut makes fit is skipped."""
        group = self._group
        options = overflow.remedies(remedy, len(group.demos), group.style)
        distinct, inverse = np.unique(self.queries, return_inverse=True)
        cuts, lengths = np.empty((2, len(group.orderings), len(distinct)), np.int64)
        for ordering in range(len(group.orderings)):
            for index, query in enumerate(distinct.tolist()):
                cuts[ordering, index] = cut = self._mildest(ordering, options, cap - query)
                lengths[ordering, index] = query + self.overhead(ordering, cut)
        if remedy != "error":
            cuts[lengths > cap], lengths[lengths > cap] = SKIPPED, 0
        return cuts[:, inverse], lengths[:, inverse]

    def _mildest(self, ordering: int, options: range, room: int) -> int:
        if self.overhead(ordering, WHOLE) <= room:
            return WHOLE
        fits = bisect_left(options, True, key=lambda cut: self.overhead(ordering, cut) <= room)
        return options[min(fits, len(options) - 1)]


def measure(groups: Iterable[Group]) -> None:
    for group in groups:
        ruler, cuts = _Ruler(group), []
        fit = cache(ruler.fit)
        for config, variant in zip(group.configs, group.variants, strict=True):
            own, lengths = fit(group.cap(variant), variant.prompt.overflow)
            _check(group, config, variant, lengths)
            cuts.append(own)
            group.longest_prompt = max(group.longest_prompt, int(lengths.max()))
            group.mean_prompt = max(group.mean_prompt, lengths.sum() / max(1, np.count_nonzero(lengths)))
            needed = int(lengths.max()) + budgets.output_room(variant, group.model.dialect)
            group.context = max(group.context, needed if lengths.any() else 0)
        group.cuts = np.stack(cuts, -1, dtype=np.int16) if any(own.any() for own in cuts) else None


def template_tokens(group: Group) -> int:
    return len(group.model.dialect.prompt(group.style.prefix(()) + group.style.query(Instance("", "", ""))))


def most_tokens(group: Group) -> int | None:
    """An upper bound on the sum of `total_tokens`. None if a user's method makes it unknown."""
    if any(is_plugin(config.method) for config in group.configs):
        return None
    total = 0
    for index, (config, variant) in enumerate(zip(group.configs, group.variants, strict=True)):
        most = budgets.most_tokens(variant, group.model.dialect)
        if config.verifier:
            most += config.settings["samples"] * verifier_context(group, config)
        total += (group.prompts - group.skipped(index)) * config.seeds * most
    return total


def verifier_context(group: Group, config: Config) -> int:
    """With a margin, since a reply's tokens are counted by another tokenizer."""
    dialect = group.models[config.verifier or ""].dialect
    queries = group.dataset.query_lengths(group.style, dialect.tokenizer)
    wording = len(dialect.prompt(group.style.prefix(()) + dialect.follow_up(VERIFY)))
    return wording + int(queries.max()) + config.answer * 3 // 2 + 32


def _check(group: Group, config: Config, variant: Variant, lengths: np.ndarray) -> None:
    model, length = group.model, int(lengths.max())
    instance = group.cases[lengths.max(0).argmax()].id
    what = f"the prompt for {group.dataset.task.name} instance {instance} with {len(group.demos)} demonstrations"
    what += f" has {length:,} tokens"
    if (cap := config.prompt_budget) is not None and length > cap:
        source = "" if variant.budget.prompt else " that budget.total leaves"
        key = "prompt" if variant.budget.prompt else "total"
        raise InputError(f"{what}, over the cap of {cap:,}{source}; `overflow` in `prompts` allows that", "budget", key)
    if length and (needed := length + budgets.output_room(variant, model.dialect)) > model.spec.context:
        raise InputError(
            f"{what}; with the budgets of {config.label!r} it needs {needed:,}, "
            f"and the context of {model.name} is {model.spec.context:,}. Lower the budgets or the demonstrations",
            "budget",
        )
    if config.verifier and (needed := verifier_context(group, config)) > group.models[config.verifier].spec.context:
        raise InputError(
            f"a question of {group.dataset.task.name} and a reply need about {needed:,} tokens, and the context of "
            f"{config.verifier} is {group.models[config.verifier].spec.context:,}",
            *variant.place,
            "verifier",
        )

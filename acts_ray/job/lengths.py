"""Fits every prompt to its cap and its model's context, or says which does not fit."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from acts_ray.job import budgets
from acts_ray.job.groups import Group
from acts_ray.job.variant import Variant
from acts_ray.job.work import Config
from acts_ray.support.errors import InputError
from acts_ray.tasks.task import Instance


def measure(groups: Iterable[Group]) -> None:
    for group in (group for group in groups if not group.pool):
        cuts = []
        for config, variant in zip(group.configs, group.variants, strict=True):
            own, lengths = group.ruler.fit(group.cap(variant), variant.prompt.overflow)
            _check(group, config, variant, lengths)
            cuts.append(own)
            group.longest_prompt = max(group.longest_prompt, int(lengths.max()))
            group.mean_prompt = max(group.mean_prompt, lengths.sum() / max(1, np.count_nonzero(lengths)))
            needed = int(lengths.max()) + budgets.output_room(variant, group.format_for(variant))
            group.context = max(group.context, needed if lengths.any() else 0)
        group.cuts = np.stack(cuts, -1, dtype=np.int16) if any(own.any() for own in cuts) else None


def template_tokens(group: Group) -> int:
    return len(group.chat_format.prompt(group.style.prefix(()) + group.style.query(Instance("", "", ""))))


def most_tokens(group: Group) -> int | None:
    """Bound the sum of `total_tokens`, unless a method declares no bound."""
    if any(variant.traits.bound is None for variant in group.variants):
        return None
    total = 0
    for index, (config, variant) in enumerate(zip(group.configs, group.variants, strict=True)):
        most = group.most_tokens(variant, config.verifier)
        total += (group.prompts - group.skipped(index)) * config.seeds * min(most, config.total or most)
    return total


def prices(groups: Iterable[Group]) -> dict[str, dict[str, float | None]]:
    """For each model with a price, give that of its prompts, and any bound on that of its further tokens."""
    found: dict[str, dict[str, float | None]] = {}
    for model, own in groupby(sorted(groups, key=lambda group: group.model.name), lambda group: group.model):
        if price := model.price:
            sizes = [(_prompts_sent(group) * group.mean_prompt, most_tokens(group)) for group in own]
            context, most = (None if None in column else sum(column) for column in zip(*sizes, strict=True))
            further = None if most is None else max(price.of(output=most), price.of(context=most))
            found[model.name] = {"prompts": price.of(context=context or 0), "max_further": further}
    return found


def _prompts_sent(group: Group) -> int:
    """A chat endpoint is sent the prompt again for each reply."""
    if group.model.capabilities.tokens:
        return group.units()
    replies = zip(group.configs, group.variants, strict=True)
    return sum(group.prompts * config.seeds * variant.bound.traces for config, variant in replies)


def _check(group: Group, config: Config, variant: Variant, lengths: np.ndarray) -> None:
    model, chat_format, length = group.model, group.format_for(variant), int(lengths.max())
    instance = group.cases[lengths.max(0).argmax()].id
    what = f"the prompt for {group.dataset.task.name} instance {instance} with {group.demo_count} demonstrations"
    what += f" has {length:,} tokens"
    if (cap := config.prompt_budget) is not None and length > cap:
        source = "" if variant.budget.prompt else " that budget.total leaves"
        key = "prompt" if variant.budget.prompt else "total"
        raise InputError(f"{what}, over the cap of {cap:,}{source}; `overflow` in `prompts` allows that", "budget", key)
    if length and config.total and length + (closing := chat_format.longest_closing) >= config.total:
        raise InputError(
            f"{what}; with the {closing} that end the thinking, no answer fits within {config.total:,}",
            "budget",
            "total",
        )
    if length and (needed := length + budgets.output_room(variant, chat_format)) > model.spec.context:
        raise InputError(
            f"{what}; with the budgets of {config.label!r} it needs {needed:,}, "
            f"and the context of {model.name} is {model.spec.context:,}. Lower the budgets or the demonstrations",
            "budget",
        )
    if config.verifier and (needed := group.verifier_context(config.verifier, config.answer)) > (
        group.models[config.verifier].spec.context
    ):
        raise InputError(
            f"a question of {group.dataset.task.name} and a reply need about {needed:,} tokens, and the context of "
            f"{config.verifier} is {group.models[config.verifier].spec.context:,}",
            *variant.place,
            "verifier",
        )

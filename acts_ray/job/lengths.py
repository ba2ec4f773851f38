"""Checks that every prompt fits its budget and its model's context, and bounds what a job can cost."""

from collections.abc import Sequence

from acts_ray.decoding.dialect import CRITIQUE, Dialect
from acts_ray.errors import InputError
from acts_ray.job.groups import Group
from acts_ray.job.work import Config
from acts_ray.plugins import is_plugin

_SEAM = 8  # tokens by which a text can be longer than its parts, where they join


def measure(groups: Sequence[Group]) -> None:
    """Tokenize each query once, and in full only the prompts that may be the longest."""
    queries: dict[tuple[int, int, str], list[int]] = {}
    for group in groups:
        dialect, cases = group.model.dialect, group.cases
        key = id(dialect), id(group.dataset), group.style.name
        if key not in queries:
            queries[key] = [len(dialect.tokenizer.encode(case.query, literal=True)) for case in cases]
        lengths = queries[key]
        most = max(lengths)
        rivals = sorted((i for i, n in enumerate(lengths) if n >= most - _SEAM), key=lambda i: -lengths[i])[:8]
        prefixes = map(group.prefix, range(len(group.orderings)))
        _, prefix = max((len(dialect.prompt(prefix + cases[rivals[0]].query)), prefix) for prefix in prefixes)
        group.longest_prompt, worst = max((len(dialect.prompt(prefix + cases[i].query)), i) for i in rivals)
        group.prompt_tokens = sum(lengths) + len(lengths) * (group.longest_prompt - lengths[worst])
        _check(group, cases[worst].id)


def context_needed(group: Group) -> int:
    return group.longest_prompt + max(_output(group.model.dialect, config) for config in group.configs)


def most_tokens(group: Group) -> int | None:
    """An upper bound on the sum of `total_tokens`. None if a user's method makes it unknown."""
    if any(is_plugin(config.method) for config in group.configs):
        return None
    return group.prompts * sum(config.seeds * _most(group.model.dialect, config) for config in group.configs)


def _check(group: Group, instance_id: str) -> None:
    model, length = group.model, group.longest_prompt
    what = f"the prompt for {group.dataset.task.name} instance {instance_id} with {group.prompt.demos} demonstrations"
    for config, variant in zip(group.configs, group.variants, strict=True):
        if (cap := variant.budget.prompt) is not None and length > cap:
            raise InputError(f"{what} has {length:,} tokens, over the cap of {cap:,}", "budget", "prompt")
        if (needed := length + _output(model.dialect, config)) > model.spec.context:
            raise InputError(
                f"{what} has {length:,} tokens; with the budgets of {config.label!r} it needs {needed:,}, "
                f"and the context of {model.name} is {model.spec.context:,}. Lower the budgets or the demonstrations",
                "budget",
            )


def _question(config: Config) -> str:
    question = config.settings.get("question")
    return question if isinstance(question, str) else CRITIQUE


def _output(dialect: Dialect, config: Config) -> int:
    return config.think + max(dialect.reserve(config.answer), dialect.reserve(config.answer, _question(config)))


def _most(dialect: Dialect, config: Config) -> int:
    settings = config.settings
    answers = 1 + settings.get("max_forks", 0) * settings.get("answers", 0)
    critiques = config.method.endswith("critique") or settings.get("min_score") is not None
    probes = config.think * (len(dialect.encode(_question(config))) + 1) if critiques else 0  # at every token
    return config.think + answers * dialect.reserve(config.answer, "") + probes

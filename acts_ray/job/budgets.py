"""What one sample of a configuration can take: of `budget.total`, of the context, and in tokens."""

from collections.abc import Mapping
from typing import Any

from acts_ray.decoding.dialect import CRITIQUE, Dialect
from acts_ray.errors import InputError
from acts_ray.job.variants import Variant

USER_METHOD_ROOM = 2048  # context for a user's own probes, which planning cannot see


def prompt_cap(variant: Variant, dialect: Dialect) -> int | None:
    """`budget.prompt`, or else what `budget.total` leaves. Refuses one whose thinking and answers could spend more."""
    budget = variant.budget
    if budget.total is None:
        return budget.prompt
    think, (traces, answers) = _think(variant, dialect), _counts(variant)
    output = traces * think + answers * budget.answer
    if (budget.prompt or 1) + output > budget.total:
        terms = [f"prompt {budget.prompt:,}" if budget.prompt else "a prompt"]
        terms += [f"{traces} × think {think:,}"] if think else []
        raise InputError(
            f"{variant.label(dialect.profile)!r} can spend {' + '.join(terms)} + {answers} × answer {budget.answer:,} "
            f"= {'over ' * (not budget.prompt)}{(budget.prompt or 0) + output:,} tokens, and budget.total is "
            f"{budget.total:,}",
            *variant.place,
        )
    return budget.prompt or budget.total - output


def output_room(variant: Variant, dialect: Dialect) -> int:
    """The context that it needs after the prompt."""
    answer = variant.budget.answer
    after = max(dialect.reserve(answer), dialect.reserve(answer, _question(variant.settings)))
    after = max(after, dialect.longest_trial) if _trials(variant, dialect) else after
    return _think(variant, dialect) + after + _verifying(variant, dialect)


def most_tokens(variant: Variant, dialect: Dialect) -> int:
    """An upper bound on its `total_tokens` without `budget.total`, apart from another model's ratings."""
    settings, think, (traces, answers) = variant.settings, _think(variant, dialect), _counts(variant)
    gated = variant.method == "fork" and (settings["min_score"] is not None or "min_confidence" in settings)
    critiques = variant.method.endswith("critique") or gated
    probes = think * (len(dialect.encode(_question(settings))) + 1) if critiques else 0  # at every token
    probes += think * (settings.get("signal") == "boundary") + _trials(variant, dialect) * dialect.longest_trial
    answer = dialect.longest_closing + variant.budget.answer + _verifying(variant, dialect)
    # It can read a whole answer, and then write the end of the text at an earlier place.
    ending = 1 if variant.method == "prophet_lookback" and (variant.watch_eos or not dialect.profile.thinks) else 0
    return traces * think + answers * answer + probes + ending


def _think(variant: Variant, dialect: Dialect) -> int:
    return variant.budget.think if dialect.profile.thinks else 0


def _counts(variant: Variant) -> tuple[int, int]:
    """How many thinking traces and answers it can write."""
    if variant.draws:
        count = variant.settings[variant.draws.setting]
        return 1 if variant.watch_eos else count, count
    forks = variant.settings["max_forks"] * variant.settings["answers"] if variant.method == "fork" else 0
    return 1, 1 + forks


def _trials(variant: Variant, dialect: Dialect) -> int:
    """The most answers that it can try."""
    think = _think(variant, dialect)
    if variant.method == "answer_agreement":
        return think // variant.settings["every"]
    return min(think, variant.settings["max_trials"] or think) if variant.method == "answer_confidence" else 0


def _verifying(variant: Variant, dialect: Dialect) -> int:
    return dialect.rating_tokens if variant.pick == "verifier" else 0


def _question(settings: Mapping[str, Any]) -> str:
    question = settings.get("question")
    return question if isinstance(question, str) else CRITIQUE

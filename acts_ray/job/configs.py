"""Fixes a variant for one model, task and prompt, and gives it its id."""

import json
from typing import TYPE_CHECKING, Any

from acts_ray.errors import InputError, at, unknown
from acts_ray.grading import WITHOUT_GRADER
from acts_ray.hashing import digest
from acts_ray.job import budgets, triggers
from acts_ray.job.models import Model
from acts_ray.job.variants import Variant
from acts_ray.job.work import Config

if TYPE_CHECKING:
    from acts_ray.job.groups import Group


def configure(group: "Group", variant: Variant) -> Config:
    job, dialect = group.job, group.model.dialect
    profile = dialect.profile
    with at(*variant.place):
        _check(group, variant)
        verifier = _verifier(group, variant)
    sampling, params, settings = variant.sampling_for(profile), variant.params(profile), variant.settings
    think, answer = variant.budget.think if profile.thinks else 0, variant.budget.answer
    # Settings left at None are not hashed, so a method can gain an optional setting and keep its ids.
    deciding: dict[str, Any] = dict(params)
    if variant.pick == "verifier":
        settings = {**settings, "verifier": verifier and verifier.name}
        deciding["verifier"] = verifier and verifier.identity
    method = [variant.method, variant.code, {key: value for key, value in deciding.items() if value is not None}]
    prompt: list[object] = [] if variant.prompt.overflow == "error" else [variant.prompt.overflow, group.cap(variant)]
    prompt += ["auto", variant.prompt.proxy] if variant.auto else []
    verifier_name = verifier.name if verifier else None
    # A total that no sample can reach decides nothing, so it stays out of the id.
    total = variant.budget.total if _may_reach_total(group, variant, verifier_name) else None
    limits = [{"total": total}] if total else []
    return Config(
        id=digest(group.id, method, sampling, think, answer, job.timing == "isolated", prompt, *limits),
        method=variant.method,
        settings=settings,
        watch_eos=variant.watch_eos and profile.thinks,
        sampling=sampling,
        think=think,
        answer=answer,
        seeds=(variant.seeds or job.seeds) if sampling.temperature else 1,
        label=variant.label(profile),
        params=json.dumps(params, ensure_ascii=False),
        prompt_params=json.dumps(variant.prompt_params),
        prompt_budget=budgets.prompt_cap(variant, dialect),
        verifier=verifier_name,
        total=total,
        verifier_wording=group.verifier_wording(verifier_name) if verifier_name and total else 0,
    )


def check_model(model: Model, variant: Variant) -> None:
    """Refuse a method that cannot work on this model."""
    profile, built_in = model.dialect.profile, {} if variant.code else variant.settings
    needy = variant.method if variant.needs_thinking else triggers.needing_thinking(built_in)
    if needy and (variant.watch_eos or not profile.thinks):
        cause = "`watch: eos` leaves it none" if profile.thinks else f"{model.name} has none"
        fix = "" if profile.thinks else "; `profile: prompted` gives any chat model one"
        raise InputError(f"{needy} needs a thinking phase, and {cause}{fix}")
    triggers.check_model(built_in, model)
    if variant.draws and variant.settings[variant.draws.setting] > 1 and not variant.sampling_for(profile).temperature:
        raise InputError(f"{variant.method} needs a temperature above 0 on {model.name}, or all its draws are the same")


def _check(group: "Group", variant: Variant) -> None:
    check_model(group.model, variant)
    if variant.draws and group.dataset.judge and variant.pick not in WITHOUT_GRADER:
        raise InputError(f"{variant.method} compares answers, and {group.dataset.task.name} has no short answers")


def _may_reach_total(group: "Group", variant: Variant, verifier: str | None) -> bool:
    """Planning cannot see what a user's method spends, so it may."""
    if variant.budget.total is None:
        return False
    return bool(variant.code) or group.longest(variant) + group.most_tokens(variant, verifier) > variant.budget.total


def _verifier(group: "Group", variant: Variant) -> Model | None:
    """The model that scores its candidates, if that is not the one that writes them."""
    if variant.pick != "verifier":
        return None
    name = variant.settings["verifier"] or group.model.name
    if name not in group.models:
        raise InputError(unknown("model of this job", name, group.models), "verifier")
    with at("verifier"):
        for digit in "12345":
            group.models[name].dialect.token(digit)
    return None if group.models[name].identity == group.model.identity else group.models[name]

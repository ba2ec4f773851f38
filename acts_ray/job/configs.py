"""Fixes each variant for one model and task, gives it its id, and sorts it into a group."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acts_ray.grading import WITHOUT_GRADER
from acts_ray.job import budgets
from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.needs import applicable, check_confidence, check_model
from acts_ray.job.pool_needs import check_pool
from acts_ray.job.schema import JobFile, PromptEntry
from acts_ray.job.variant import Variant
from acts_ray.job.work import Config
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest


def make_groups(
    job: JobFile, model: Model, dataset: Dataset, variants: Sequence[Variant], models: Mapping[str, Model]
) -> list[Group]:
    by_prompt: dict[tuple[PromptEntry, bool], Group] = {}
    groups: dict[str, Group] = {}
    by_id: dict[str, int] = {}
    labels = set()
    _check_template(model, dataset)
    for variant in applicable(model, variants):
        if (key := (variant.prompt, variant.asks_for_thinking)) not in by_prompt:
            with at("prompts"):
                chat_format = model.chat_format.framed(variant.framing)
            group = Group(
                job=job, model=model, dataset=dataset, prompt=variant.prompt, chat_format=chat_format, models=models
            )
            by_prompt[key] = groups.setdefault(group.id, group)
        group = by_prompt[key]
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


def configure(group: Group, variant: Variant) -> Config:
    job, chat_format = group.job, group.format_for(variant)
    profile = chat_format.profile
    with at(*variant.place):
        _check(group, variant)
        verifier = _verifier(group, variant)
    sampling, params, settings = variant.sampling_for(profile), variant.params(profile), variant.settings
    think, answer = variant.budget.think if profile.thinks else 0, variant.budget.answer
    # Settings left at None are not hashed, so a method can gain an optional setting and keep its ids.
    deciding: dict[str, Any] = dict(params)
    if variant.traits.pick == "verifier":
        settings = {**settings, "verifier": verifier and verifier.name}
        deciding["verifier"] = verifier and verifier.identity
    if variant.each:
        deciding["each"] = {key: value for key, value in params["each"].items() if value is not None}
    if variant.traits.reads_answers:
        deciding["grader"] = [group.dataset.task.grader, group.dataset.grader_identity]
    method = [variant.method, variant.code, {key: value for key, value in deciding.items() if value is not None}]
    prompt: list[object] = [] if variant.prompt.overflow == "error" else [variant.prompt.overflow, group.cap(variant)]
    prompt += ["auto", variant.prompt.proxy] if variant.auto else []
    verifier_name = verifier.name if verifier else None
    # A total that no sample can reach decides nothing, so it stays out of the id.
    total = variant.budget.total if _may_reach_total(group, variant, verifier_name) else None
    limits = [*([{"total": total}] if total else []), *variant.budget.later_fields()]
    scored = [group.dataset.identity] if group.dataset.task.borrowed else []
    return Config(
        id=digest(group.id, method, sampling.key(), think, answer, job.timing == "isolated", prompt, *limits, *scored),
        method=variant.method,
        settings=settings,
        each=variant.each and (variant.each.name, variant.each.settings),
        traits=variant.traits,
        watch_eos=variant.watch_eos and profile.thinks,
        closing=params.get("closing"),
        sampling=sampling,
        think=think,
        answer=answer,
        seeds=(variant.seeds or job.seeds) if sampling.temperature else 1,
        label=variant.label(profile),
        params=json.dumps(params, ensure_ascii=False),
        prompt_params=json.dumps(variant.prompt_params),
        prompt_budget=budgets.prompt_cap(variant, chat_format),
        verifier=verifier_name,
        total=total,
        verifier_wording=group.verifier_wording(verifier_name) if verifier_name and total else 0,
    )


def _check_template(model: Model, dataset: Dataset) -> None:
    borrowed = dataset.task.borrowed
    if borrowed and borrowed.templated and not model.chat_format.tokenizer.template:
        raise InputError(f"{model.name} has no chat template; set `apply_chat_template: false`", *dataset.place)


def _check(group: Group, variant: Variant) -> None:
    if group.pool:
        check_pool(group.pool, group.dataset.task.instances, variant)
        return
    check_model(group.model, variant)
    if group.job.confidence:
        check_confidence(group.model, variant.sampling_for(group.format_for(variant).profile), "`confidence: true`")
    if group.dataset.judge and (variant.traits.over_traces or variant.traits.pick not in (None, *WITHOUT_GRADER)):
        raise InputError(f"{variant.method} compares answers, and {group.dataset.task.name} has no short answers")


def _may_reach_total(group: Group, variant: Variant, verifier: str | None) -> bool:
    """A user's method may, whatever it declares: the total is a promise, and planning cannot check the method."""
    if variant.budget.total is None:
        return False
    return bool(variant.code) or group.longest(variant) + group.most_tokens(variant, verifier) > variant.budget.total


def _verifier(group: Group, variant: Variant) -> Model | None:
    """Find the model that scores its candidates, if that is not the one that writes them."""
    if variant.traits.pick != "verifier":
        return None
    name = variant.settings.get("verifier") or group.model.name
    if name not in group.models:
        raise InputError(unknown("model of this job", name, group.models), "verifier")
    with at("verifier"):
        if not group.models[name].capabilities.tokens:
            raise InputError(f"{name} is a chat endpoint, and a rating needs the probabilities of its digits")
        for digit in "12345":
            group.models[name].chat_format.token(digit)
    return None if group.models[name].identity == group.model.identity else group.models[name]

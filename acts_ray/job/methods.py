"""Multiplies out the `methods` section with the prompts, budgets and sampling settings that apply to each entry."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypeVar

from acts_analysis.io.schemas import UNCAPPED
from acts_ray.job.method_choices import by_name, read_choices, traits_of, varying_keys
from acts_ray.job.prompts import read_prompts
from acts_ray.job.schema import (
    PHASEPILOT_KEYS,
    Budget,
    JobFile,
    MethodEntry,
    PromptEntry,
    SamplingEntry,
    refuse_on_pools,
)
from acts_ray.job.section import Place, Section
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import MAX_COMBINATIONS, Settings, check, expand

S = TypeVar("S", bound=Settings)

_SHOWN_ON_POOLS = frozenset({"each", "think"})
_ALWAYS_SHOWN = _SHOWN_ON_POOLS | {"watch", "style", "answer", "closing", "system", "template", *PHASEPILOT_KEYS}


def read_variants(job: JobFile, folder: Path) -> list[Variant]:
    # The job's own sections are checked alone first, so that a fault in them is reported at their place.
    read_prompts(job.prompts)
    _merged(Budget, job.budget)
    _merged(SamplingEntry, job.sampling)
    variants: list[Variant] = []
    for place, entry in job.methods.entries():
        with at(*place):
            for named in by_name(entry):
                variants += _variants(named, place, job, folder)
        if len(variants) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} configurations for each model and task", "methods")
    return variants


def _variants(entry: dict[str, Any], place: Place, job: JobFile, folder: Path) -> Iterator[Variant]:
    common = check(MethodEntry, {key: value for key, value in entry.items() if key in MethodEntry.model_fields})
    own = {key: value for key, value in entry.items() if key not in MethodEntry.model_fields}
    choices, eaches = read_choices(common.name, own, folder)
    watches = common.watch if isinstance(common.watch, list) else [common.watch]
    closings = common.closing if isinstance(common.closing, list) else [common.closing]
    prompts = read_prompts(common.prompts or job.prompts)
    budgets = _merged(Budget, job.budget, common.budget)
    samplings = _merged(SamplingEntry, job.sampling, common.sampling)
    always_shown = _ALWAYS_SHOWN
    if job.pools:
        prompts, budgets, always_shown = [PromptEntry(style="raw")], _on_pools(job, common, budgets), _SHOWN_ON_POOLS
    all_axes: list[Sequence[Any]] = [choices, eaches, watches, closings, prompts, budgets, samplings]
    if (count := prod(map(len, all_axes))) > MAX_COMBINATIONS:
        raise InputError(f"its axes multiply to {count:,} configurations; the limit is {MAX_COMBINATIONS:,}")

    # A label depends on its own entry alone, so adding a method to a job renames no other.
    axes = ([item.model_dump() for item in axis] for axis in (prompts, budgets, samplings))
    varying = varying_keys([choice.given for choice in choices]).union(*map(varying_keys, axes))
    counts = {"watch": len(watches), "closing": len(closings), "each": len(eaches)}
    varying |= {key for key, count in counts.items() if count > 1}
    own_total = common.budget is not None and "total" in common.budget.sets()
    shows_total = len({budget.total for budget in budgets}) > 1 or (own_total and not common.label)
    overridden = common.sampling.sets() if common.sampling else set()
    for choice, each, watch, closing, prompt, budget, sampling in product(*all_axes):
        telling = choice.shown | (
            {"overflow", "prompt", "total"} if prompt.overflow in ("drop_demos", "shorten") else set()
        )
        shown = varying | {"demos", "proxy"} | (set() if common.label else telling | overridden | always_shown)
        shown -= {key for key, value in choice.settings.items() if value is None}
        yield Variant(
            choice=choice,
            each=each,
            traits=traits_of(choice, each, budget.think),
            watch_eos=watch == "eos",
            closing=closing,
            prompt=prompt,
            budget=budget,
            sampling=sampling,
            place=place,
            own_label=common.label,
            shown=frozenset(shown - {"think"} if job.pools and budget.think == UNCAPPED else shown),
            shows_total=shows_total,
        )


def _on_pools(job: JobFile, entry: MethodEntry, budgets: list[Budget]) -> list[Budget]:
    """Refuse what a pool cannot change, and give the budgets, which cut no trace unless the job asks for that."""
    refuse_on_pools(entry.model_fields_set, ("watch", "closing", "prompts", "sampling"))
    with at("budget"):
        for section in filter(None, (job.budget, entry.budget)):
            refuse_on_pools(section.sets(), ("prompt", "answer", "total"))
    return [each if "think" in each.model_fields_set else Budget(think=UNCAPPED) for each in budgets]


def _merged(schema: type[S], general: Section[S], override: Section[S] | None = None) -> list[S]:
    """Put a method's own settings on top of the job's, key by key. Either may be a list of mappings."""
    found: dict[S, None] = {}
    tops = list((override or Section(general.key, {})).entries())
    for (place, base), (own_place, top) in product(general.entries(), tops):
        with at(*(own_place if override else place)):
            found |= dict.fromkeys(expand(schema, {**base, **top}))
        if len(found) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} combinations", general.key)
    return list(found)

"""Multiplies out the `methods` section with the prompts, budgets and sampling settings that apply to each entry."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from acts_ray.job.prompts import read_prompts
from acts_ray.job.schema import PHASEPILOT_KEYS, Budget, JobFile, MethodEntry, SamplingEntry
from acts_ray.job.section import Place, Section
from acts_ray.job.variant import Variant
from acts_ray.methods import registry
from acts_ray.methods.settings import in_effect, refuse_idle
from acts_ray.methods.spec import spec_of
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest
from acts_ray.support.settings import MAX_COMBINATIONS, Settings, check, expand, refuse_unknown_keys, schema_of

S = TypeVar("S", bound=Settings)

_ALWAYS_SHOWN = frozenset({"watch", "style", "think", "answer", "closing", "system", "template", *PHASEPILOT_KEYS})


def read_variants(job: JobFile, folder: Path) -> list[Variant]:
    # The job's own sections are checked alone first, so that a fault in them is reported at their place.
    read_prompts(job.prompts)
    _merged(Budget, job.budget)
    _merged(SamplingEntry, job.sampling)
    variants: list[Variant] = []
    for place, entry in job.methods.entries():
        with at(*place):
            if "name" not in entry:
                typos = [key for key in entry if get_close_matches(key, ["name"])]
                raise InputError(unknown("key", typos[0], ["name"]) if typos else "'name' is required")
            names = entry["name"]
            for name in names if isinstance(names, list) and names else [names]:
                variants += _variants({**entry, "name": name}, place, job, folder)
        if len(variants) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} configurations for each model and task", "methods")
    return variants


def _variants(entry: dict[str, Any], place: Place, job: JobFile, folder: Path) -> Iterator[Variant]:
    common = check(MethodEntry, {key: value for key, value in entry.items() if key in MethodEntry.model_fields})
    with at("name"):
        method = registry.find(common.name, folder)
        spec, schema = spec_of(method), schema_of(method, skip=1)
        if taken := [key for key in schema.model_fields if key in MethodEntry.model_fields]:
            raise InputError(f"a method cannot have a setting called {taken[0]!r}: the job file uses that key")
    own = {key: value for key, value in entry.items() if key not in MethodEntry.model_fields}
    refuse_unknown_keys(own, [*schema.model_fields, *MethodEntry.model_fields])
    watches = common.watch if isinstance(common.watch, list) else [common.watch]
    closings = common.closing if isinstance(common.closing, list) else [common.closing]
    settings = [checked.model_dump() for checked in expand(schema, own)]
    prompts = read_prompts(common.prompts or job.prompts)
    budgets = _merged(Budget, job.budget, common.budget)
    samplings = _merged(SamplingEntry, job.sampling, common.sampling)
    if (count := len(settings) * len(closings) * len(prompts) * len(budgets) * len(samplings)) > MAX_COMBINATIONS:
        raise InputError(f"its axes multiply to {count:,} configurations; the limit is {MAX_COMBINATIONS:,}")
    try:
        digest(settings)
    except TypeError:
        raise InputError("a method's settings and their defaults must be numbers, text, lists or mappings") from None
    refuse_idle(own, settings, schema, spec)

    # A label depends on its own entry alone, so adding a method to a job renames no other.
    axes = (settings, *([item.model_dump() for item in axis] for axis in (prompts, budgets, samplings)))
    varying = {key for axis in axes for key in axis[0] if any(item[key] != axis[0][key] for item in axis)}
    varying |= {key for key, count in {"watch": len(watches), "closing": len(closings)}.items() if count > 1}
    own_total = common.budget is not None and "total" in common.budget.sets()
    shows_total = len({budget.total for budget in budgets}) > 1 or (own_total and not common.label)
    overridden = common.sampling.sets() if common.sampling else set()
    for given, watch, closing, prompt, budget, sampling in product(
        settings, watches, closings, prompts, budgets, samplings
    ):
        values = in_effect(given, schema, spec)
        telling = {key for key, value in values.items() if _tells(value, schema.model_fields[key].default)}
        if prompt.overflow in ("drop_demos", "shorten"):
            telling |= {"overflow", "prompt", "total"}
        shown = varying | {"demos", "proxy"} | (set() if common.label else telling | overridden | _ALWAYS_SHOWN)
        yield Variant(
            method=common.name,
            spec=spec,
            traits=spec.traits(given, budget.think),
            settings=values,
            watch_eos=watch == "eos",
            closing=closing,
            prompt=prompt,
            budget=budget,
            sampling=sampling,
            place=place,
            own_label=common.label,
            shown=frozenset(shown - {key for key, value in values.items() if value is None}),
            shows_total=shows_total,
        )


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


def _tells(value: Any, default: Any) -> bool:
    """Numbers always go into a label; switches and texts only when they are changed."""
    return value != default or type(value) in (int, float)

"""Multiplies out the `methods` section with the prompts, budgets and sampling settings that apply to each entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from acts_ray import methods, plugins
from acts_ray.decoding.engine import GREEDY, Sampling
from acts_ray.decoding.profiles import Profile
from acts_ray.errors import InputError, at, unknown
from acts_ray.hashing import digest
from acts_ray.job import triggers
from acts_ray.job.prompts import read_prompts
from acts_ray.job.schema import PHASEPILOT_KEYS, Budget, JobFile, Name, PromptEntry, SamplingEntry, entries
from acts_ray.methods.method import Draws
from acts_ray.settings import MAX_COMBINATIONS, Settings, check, expand, schema_of

S = TypeVar("S", bound=Settings)

_ALWAYS_SHOWN = frozenset({"watch", "style", "think", "answer", *PHASEPILOT_KEYS})


class _Common(Settings):
    """The keys of a method entry that are not the method's own settings."""

    name: Name
    label: Name | None = None
    watch: Any = None
    prompts: Any = None
    budget: Any = None
    sampling: Any = None


@dataclass(frozen=True)
class Variant:
    """One way to answer: everything about a configuration but the model and the task."""

    method: str
    code: str | None  # a hash of a user's source
    needs_thinking: bool
    settings: Mapping[str, Any]
    watch_eos: bool
    prompt: PromptEntry
    budget: Budget
    sampling: SamplingEntry
    place: tuple[str | int, ...]
    own_label: str | None = None
    shown: frozenset[str] = field(default_factory=frozenset)  # the keys that its label names
    draws: Draws | None = None
    shows_total: bool = False  # `budget.total` tells it from others of the job
    auto: bool = False  # its number of demonstrations was chosen on a development split
    seeds: int | None = None  # in place of the job's

    @property
    def pick(self) -> str | None:
        return self.draws.pick if self.draws else None

    @property
    def prompt_params(self) -> dict[str, Any]:
        prompt = self.prompt.model_copy(update={"demos": "auto" if self.auto else 0})
        return prompt.model_dump(exclude_defaults=True, exclude={"style", "demo_seed"})

    def with_demos(self, count: int, *, auto: bool = False) -> "Variant":
        changes = {"demos": count, "demo_seed": self.prompt.demo_seed if count else 0}
        return replace(self, prompt=self.prompt.model_copy(update=changes), auto=auto)

    def sampling_for(self, profile: Profile) -> Sampling:
        sampling = profile.sampling._replace(**self.sampling.model_dump(exclude_none=True))
        return GREEDY if sampling.temperature == 0 else sampling

    def params(self, profile: Profile) -> dict[str, Any]:
        return {**self.settings, **({"watch": "eos"} if self.watch_eos and profile.thinks else {})}

    def label(self, profile: Profile) -> str:
        params = [f"{key}={_short(value)}" for key, value in self.params(profile).items() if key in self.shown]
        rest = {"think": self.budget.think if profile.thinks else None, "answer": self.budget.answer}
        if self.prompt.overflow != "error":  # otherwise a cap changes nothing
            rest = {"prompt": self.budget.prompt, **rest, "total": None if self.budget.prompt else self.budget.total}
        rest |= {"total": self.budget.total} if self.shows_total else {}
        look = [f"{key}={value}" for key, value in self.prompt_params.items() if key in self.shown]
        words = [self.prompt.style + (f"({', '.join(look)})" if look else "")] if look or "style" in self.shown else []
        for key, value in (rest | self.sampling.model_dump()).items():
            if (key in self.shown or (key == "total" and self.shows_total)) and value is not None:
                words.append(f"{key}={_short(value)}")
        return " ".join([(self.own_label or self.method) + (f"({', '.join(params)})" if params else ""), *words])


def read_variants(job: JobFile, folder: Path) -> list[Variant]:
    # Checked alone first, so that a fault in them is reported at their own place.
    read_prompts(job.prompts)
    _merged(Budget, "budget", job.budget), _merged(SamplingEntry, "sampling", job.sampling)
    variants: list[Variant] = []
    for place, entry in entries("methods", job.methods, "name"):
        with at(*place):
            names = entry.get("name")
            for name in names if isinstance(names, list) and names else [names]:
                variants += _variants(entry if name is None else {**entry, "name": name}, place, job, folder)
        if len(variants) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} configurations for each model and task", "methods")
    return variants


def _variants(entry: dict[str, Any], place: tuple[str | int, ...], job: JobFile, folder: Path) -> list[Variant]:
    if "name" not in entry:
        typos = [key for key in entry if get_close_matches(key, ["name"])]
        raise InputError(unknown("key", typos[0], ["name"]) if typos else "'name' is required")
    common = check(_Common, {key: value for key, value in entry.items() if key in _Common.model_fields})
    with at("name"):
        method = methods.find(common.name, folder)
        schema = schema_of(method, skip=1)
        for key in schema.model_fields.keys() & _Common.model_fields.keys():
            raise InputError(f"a method cannot have a setting called {key!r}: the job file uses that key")
    own = {key: value for key, value in entry.items() if key not in _Common.model_fields}
    for key in own.keys() - schema.model_fields.keys():
        raise InputError(unknown("key", key, [*schema.model_fields, *_Common.model_fields]), key)
    watches = common.watch if isinstance(common.watch, list) and common.watch else [common.watch]
    if any(watch not in (None, "think", "eos") for watch in watches):
        raise InputError(f"should be 'think' or 'eos', got {common.watch!r:.80}", "watch")
    settings = [checked.model_dump() for checked in expand(schema, own)]
    prompts = read_prompts(job.prompts if common.prompts is None else common.prompts)
    budgets = _merged(Budget, "budget", job.budget, common.budget)
    samplings = _merged(SamplingEntry, "sampling", job.sampling, common.sampling)
    if (count := len(settings) * len(prompts) * len(budgets) * len(samplings)) > MAX_COMBINATIONS:
        raise InputError(f"its axes multiply to {count:,} configurations; the limit is {MAX_COMBINATIONS:,}")

    # A label depends on its own entry alone, so adding a method to a job renames no other.
    axes = (settings, *([item.model_dump() for item in axis] for axis in (prompts, budgets, samplings)))
    varying = {key for axis in axes for key in axis[0] if any(item[key] != axis[0][key] for item in axis)}
    varying |= {"watch"} if len(watches) > 1 else set()
    own_total = any("total" in given for _, given in entries("budget", common.budget or {}))
    shows_total = len({budget.total for budget in budgets}) > 1 or (own_total and not common.label)
    overridden = {key for _, given in entries("sampling", common.sampling or {}) for key in given}
    try:
        digest(settings)
    except TypeError:
        raise InputError("a method's settings and their defaults must be numbers, text, lists or mappings") from None
    code = digest(plugins.source_text(common.name, folder)) if plugins.is_plugin(common.name) else None
    if code is None:  # a user's method may mean something else by the same names
        triggers.check_entry(own, settings)
        settings = list(map(triggers.in_effect, settings))
    needs_thinking = getattr(method, "needs_thinking", False)
    variants = []
    for values, watch, prompt, budget, sampling in product(settings, watches, prompts, budgets, samplings):
        telling = {key for key, value in values.items() if _tells(value, schema.model_fields[key].default)}
        telling |= {"overflow", "prompt", "total"} if prompt.overflow in ("drop_demos", "shorten") else set()
        shown = varying | {"demos", "proxy"} | (set() if common.label else telling | overridden | _ALWAYS_SHOWN)
        shown = shown - {key for key, value in values.items() if value is None}
        variants.append(
            Variant(
                *(common.name, code, needs_thinking, values, watch == "eos", prompt, budget, sampling, place),
                own_label=common.label,
                shown=frozenset(shown),
                draws=getattr(method, "draws", None),
                shows_total=shows_total,
            )
        )
    return variants


def _merged(schema: type[S], section: str, general: Any, override: Any = None) -> list[S]:
    """The job's settings with a method's own on top, key by key. Either may be a list of mappings."""
    found: dict[S, None] = {}
    tops = list(entries(section, {} if override is None else override))
    for (place, base), (own_place, top) in product(entries(section, general), tops):
        with at(*(place if override is None else own_place)):
            found |= dict.fromkeys(expand(schema, {**base, **top}))
        if len(found) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} combinations", section)
    return list(found)


def _tells(value: Any, default: Any) -> bool:
    """Numbers always go into a label; switches and texts only when they are changed."""
    return value != default or type(value) in (int, float)


def _short(value: Any) -> str:
    if isinstance(value, float):
        # A number that someone typed stays whole. One that was computed, such as 1/e, is rounded.
        return f"{value:.12g}" if float(f"{value:.12g}") == value else f"{value:.6g}"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= 48 and text.isprintable() else f"#{digest(value)[:6]}"

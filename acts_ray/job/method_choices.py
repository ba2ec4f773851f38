"""Finds the method that an entry names, and multiplies out its own settings and those of its `each`."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from acts_ray.job.schema import MethodEntry
from acts_ray.job.variant import Choice
from acts_ray.methods import registry
from acts_ray.methods.settings import in_effect, refuse_idle
from acts_ray.methods.spec import Bound, Traits, spec_of
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest
from acts_ray.support.settings import expand, refuse_unknown_keys, schema_of


def by_name(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Give an entry for each of its names."""
    if "name" not in entry:
        typos = [key for key in entry if get_close_matches(key, ["name"])]
        raise InputError(unknown("key", typos[0], ["name"]) if typos else "'name' is required")
    names = entry["name"]
    return [{**entry, "name": name} for name in (names if isinstance(names, list) and names else [names])]


def read_choices(name: str, own: Mapping[str, Any], folder: Path) -> tuple[list[Choice], list[Choice | None]]:
    """`own` are the keys of an entry that are not every method's. Only a method over traces takes `each`."""
    with at("name"):
        function = registry.find(name, folder)
        spec, schema = spec_of(function), schema_of(function, skip=1)
        reserved = [*MethodEntry.model_fields, *(["each"] if spec.over_traces else [])]
        if taken := [key for key in schema.model_fields if key in reserved]:
            raise InputError(f"a method cannot have a setting called {taken[0]!r}: the job file uses that key")
    if "each" in own and "each" not in (*reserved, *schema.model_fields):
        raise InputError(f"is for the methods that vote over traces, and {name} is none of them", "each")
    refuse_unknown_keys(own, [*schema.model_fields, *reserved])
    settings = {key: value for key, value in own.items() if key in schema.model_fields}
    combinations = [checked.model_dump() for checked in expand(schema, settings)]
    try:
        digest(combinations)
    except TypeError:
        raise InputError("a method's settings and their defaults must be numbers, text, lists or mappings") from None
    refuse_idle(settings, combinations, schema, spec)
    choices, varying = [], varying_keys(combinations)
    for given in combinations:
        values = in_effect(given, schema, spec)
        telling = {key for key, value in values.items() if _tells(value, schema.model_fields[key].default)}
        shown = frozenset(key for key, value in values.items() if key in telling | varying and value is not None)
        choices.append(Choice(name=name, function=function, given=given, settings=values, shown=shown))
    with at("each"):
        return choices, _eaches(own.get("each"), folder) if spec.over_traces else [None]


def traits_of(choice: Choice, each: Choice | None, think: int) -> Traits:
    traits = choice.spec.traits(choice.given, think)
    if each is None:
        return traits
    with at("each"):
        own = each.spec.traits(each.given, think)
        if own.over_traces or own.pick or "answers" in each.spec.needs or (own.bound or Bound()).answers > 1:
            raise InputError(f"should be a stopping policy, which gives one answer, and {each.name} takes several")
    return traits.with_each(own, think)


def varying_keys(axis: Sequence[Mapping[str, Any]]) -> set[str]:
    return {key for key in axis[0] if any(item[key] != axis[0][key] for item in axis)}


def _eaches(given: object, folder: Path) -> list[Choice | None]:
    """It is an entry, a name or null, or else a list of those."""
    found: list[Choice | None] = []
    if given == []:
        raise InputError("the list is empty")
    for item in given if isinstance(given, list) else [given]:
        if item is None:
            found.append(None)
            continue
        if not isinstance(entry := {"name": item} if isinstance(item, str) else item, Mapping):
            raise InputError(f"should be a stopping policy, as in {{name: answer_confidence}}; got {item!r:.80}")
        for named in by_name(entry):
            if not isinstance(name := named.pop("name"), str):
                raise InputError(f"should be a method's name, got {name!r:.80}", "name")
            for key in named.keys() & MethodEntry.model_fields:
                raise InputError("belongs to the voting method, beside `each`", key)
            found += read_choices(name, named, folder)[0]
    return found


def _tells(value: Any, default: Any) -> bool:
    """Numbers always go into a label; switches and texts only when they are changed."""
    return value != default or type(value) in (int, float)

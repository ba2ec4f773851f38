"""Checks the settings of a job-file entry, and multiplies out the lists among them."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from acts_ray.support.errors import InputError, describe, unknown

MAX_COMBINATIONS = 10_000

S = TypeVar("S", bound="Settings")


class Settings(BaseModel):
    """Strict, so that `n: true` or `threshold: "high"` is an error and not a guess."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, protected_namespaces=())


def check(schema: type[S], given: object) -> S:
    """Validate one mapping. The error names the key at fault."""
    if not isinstance(given, Mapping):
        raise InputError(f"expected a mapping of settings, got {given!r:.80}")
    refuse_unknown_keys(given, schema.model_fields)
    try:
        return schema.model_validate(dict(given))
    except ValidationError as error:
        fault = error.errors()[0]
        place = fault["loc"][:1]
        if fault["type"] == "missing":
            raise InputError(f"{fault['loc'][-1]!r} is required", *fault["loc"][:-1][:1]) from None
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        raise InputError(f"{cause}, got {fault['input']!r:.80}" if place else cause, *place) from None


def refuse_unknown_keys(given: Iterable[object], known: Collection[str]) -> None:
    if strange := [key for key in given if key not in known]:
        raise InputError(unknown("key", strange[0], known), str(strange[0]))


def expand(schema: type[S], given: object) -> list[S]:
    """Validate a mapping in which a list, where a scalar belongs, is an axis. Repeats are dropped."""
    if not isinstance(given, Mapping):
        return [check(schema, given)]
    axes = {}
    for key, value in given.items():
        field = schema.model_fields.get(key)
        is_axis = isinstance(value, list) and field is not None and not takes_list(field.annotation)
        if is_axis and not value:
            raise InputError("the list is empty", key)
        axes[key] = value if is_axis else [value]
    if (count := prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise InputError(f"its lists multiply to {count:,} combinations; the limit is {MAX_COMBINATIONS:,}")
    checked = (check(schema, dict(zip(axes, values, strict=True))) for values in product(*axes.values()))
    return list({repr(settings): settings for settings in checked}.values())


def schema_of(function: Callable[..., Any], skip: int = 0) -> type[Settings]:
    """The settings that a function takes: its parameters after the first `skip`."""
    fields: dict[str, Any] = {}
    try:
        hints = get_type_hints(function, include_extras=True)
        for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            guessed = type(default) if isinstance(default, bool | int | float | str | list) else Any
            fields[name] = (hints.get(name, guessed), default)
        return create_model(function.__name__, __base__=Settings, **fields)
    except (NameError, TypeError, ValueError) as error:
        raise InputError(f"cannot read the parameters of {function.__name__}: {describe(error)}") from None


def takes_list(annotation: Any) -> bool:
    return annotation is list or get_origin(annotation) is list or any(map(takes_list, get_args(annotation)))

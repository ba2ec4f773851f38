"""The job file's JSON Schema, made from the types that check it. Planning checks more than a schema can say."""

import inspect
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from acts_ray.grading import HARNESS
from acts_ray.job.schema import JobFile, MethodEntry, TaskEntry
from acts_ray.job.section import SHORTHAND, Section
from acts_ray.methods.registry import METHODS
from acts_ray.methods.spec import spec_of
from acts_ray.support.settings import schema_of, takes_list
from acts_ray.tasks.harness.load import HarnessEntry
from acts_ray.tasks.registry import BUILTINS
from acts_ray.tasks.user.table import TableEntry

Schema = dict[str, Any]

_OWN_CODE: Schema = {"type": "string", "pattern": ":", "description": "Your own, as module:function."}


def job_schema() -> Schema:
    job = _mapping(JobFile.model_fields, axes=False)
    for key, short in {"heads": "boolean", "replicas": "integer"}.items():
        job["properties"][key] = {"anyOf": [{"type": short}, job["properties"][key]]}
    job["anyOf"] = [{"required": ["models", "tasks"]}, {"required": ["pools"]}]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An acts-ray job", **job}


def _mapping(fields: Mapping[str, FieldInfo], *, axes: bool) -> Schema:
    return {
        "type": "object",
        "properties": {key: _field(key, field, axes=axes) for key, field in fields.items()},
        "required": [key for key, field in fields.items() if field.is_required()],
        "additionalProperties": False,
    }


def _field(key: str, field: FieldInfo, *, axes: bool) -> Schema:
    is_union = get_origin(field.annotation) in (Union, UnionType)
    options = get_args(field.annotation) if is_union else (field.annotation,)
    if sections := [option for option in options if get_origin(option) is Section]:
        section = _section(key, *get_args(sections[0]))
        return {"anyOf": [section, {"type": "null"}]} if NoneType in options else section
    if any(map(_is_mapping, options)):
        value: Schema = {"anyOf": list(map(_value, options))}
    else:
        value = _value(Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation)
    if axes and key == "template" and "additionalProperties" in value:  # each of its variables is an axis too
        value["additionalProperties"] = _one_or_more(value["additionalProperties"])
    if axes and not takes_list(field.annotation):
        value = _one_or_more(value)
    return value | {"default": field.default} if isinstance(field.default, bool | int | float | str) else value


def _value(annotation: Any) -> Schema:
    return (
        _mapping(annotation.model_fields, axes=False)
        if _is_mapping(annotation)
        else TypeAdapter(annotation).json_schema()
    )


def _section(key: str, entry_type: type[BaseModel]) -> Schema:
    if entry_type is MethodEntry:
        entry = _methods()
    elif entry_type is TaskEntry:
        entry = _tasks()
    else:
        entry = _mapping(entry_type.model_fields, axes=True)
    return _one_or_more(
        {"anyOf": [entry, entry["properties"][SHORTHAND[key]]["anyOf"][0]]} if key in SHORTHAND else entry
    )


def _methods() -> Schema:
    names = [{"const": name, "description": inspect.getdoc(method)} for name, method in METHODS.items()]
    settings = {name: schema_of(method, skip=1).model_fields for name, method in METHODS.items()}
    entry = _by_name([*names, _OWN_CODE], MethodEntry.model_fields, settings)
    each = _one_or_more({"type": ["object", "string", "null"], "description": "A stopping policy for each trace."})
    for method, rule in zip(METHODS.values(), entry["allOf"], strict=True):
        if spec_of(method).over_traces:
            rule["then"]["properties"]["each"] = each
    return entry


def _tasks() -> Schema:
    names = [{"const": name, "description": builtin.info.description} for name, builtin in BUILTINS.items()]
    settings = {name: builtin.schema.model_fields for name, builtin in BUILTINS.items()}
    entry = _by_name([*names, {"type": "string"}], TaskEntry.model_fields, settings)
    is_table = {"properties": {"name": {"type": "string", "not": {"anyOf": [{"enum": list(BUILTINS)}, _OWN_CODE]}}}}
    entry["allOf"].append({"if": is_table, "then": _own_settings(TableEntry.model_fields, entry)})
    is_borrowed = {"required": [HARNESS]}
    borrowed = _mapping(HarnessEntry.model_fields, axes=True)
    borrowed["properties"]["demos"] = entry["properties"]["demos"]
    named = {key: entry.pop(key) for key in ("required", "allOf")}
    return entry | {"if": is_borrowed, "then": borrowed, "else": named}


def _by_name(
    names: list[Schema], common: Mapping[str, FieldInfo], own: Mapping[str, Mapping[str, FieldInfo]]
) -> Schema:
    """Describe an entry whose other keys depend on its `name`. Those of a user's code are not known here."""
    properties = _mapping(common, axes=False)["properties"] | {"name": _one_or_more({"anyOf": names})}
    entry: Schema = {"type": "object", "properties": properties, "required": ["name"]}
    entry["allOf"] = [
        {"if": {"properties": {"name": {"const": name}}}, "then": _own_settings(fields, entry)}
        for name, fields in own.items()
    ]
    return entry


def _own_settings(fields: Mapping[str, FieldInfo], entry: Schema) -> Schema:
    mapping = _mapping(fields, axes=True)
    return mapping | {"properties": mapping["properties"] | dict.fromkeys(entry["properties"], True)}


def _one_or_more(value: Schema) -> Schema:
    return {"anyOf": [value, {"type": "array", "items": value, "minItems": 1}]}


def _is_mapping(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)

"""Finds a method by its name."""

import inspect
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from acts_ray.decoding.call import Call, Method, Stopping, Voting
from acts_ray.methods import stopping, voting
from acts_ray.methods.spec import spec_of
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, unknown


def _declared_in(package: ModuleType) -> Iterator[Method]:
    for found in iter_modules(package.__path__, f"{package.__name__}."):
        for value in vars(import_module(found.name)).values():
            if inspect.isfunction(value) and value.__module__ == found.name and spec_of(value).declared:
                yield value


# A new policy is one file in either package.
METHODS = {each.__name__: each for package in (stopping, voting) for each in _declared_in(package)}


def find(name: str, folder: Path | None = None) -> Method:
    """A built-in method, or a user's `module:function`."""
    if name in METHODS:
        return METHODS[name]
    if not plugins.is_plugin(name):
        raise InputError(unknown("method", name, METHODS))
    return require_async(plugins.load(name, folder))


def call_of(*, method: Method, settings: Mapping[str, Any], each: Stopping | None = None, **rest: Any) -> Call:
    """Make a call of either kind, as the method declares. `rest` are the other fields of a `Call`."""
    spec = spec_of(method)
    return Call(method=method, settings=settings, voting=Voting(spec.pick, each) if spec.over_traces else None, **rest)


def require_async(method: Method) -> Method:
    if not inspect.iscoroutinefunction(method) or not inspect.signature(method).parameters:
        raise InputError(f"{method.__name__} must be an `async def` whose first parameter is the cursor, or the traces")
    return method

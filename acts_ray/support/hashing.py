"""Ids and draws that stay the same on every machine and in every release. Stored runs depend on them."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object) -> str:
    """A 96-bit id, in hex, of JSON values."""
    return blake2b(_encode(parts).encode(), digest_size=12).hexdigest()


def later_fields(
    values: Mapping[str, object], defaults: Mapping[str, object], first: Collection[str]
) -> list[Mapping[str, object]]:
    """An id hashes the fields that a record gained after its `first` only where they leave their defaults."""
    changed = {name: value for name, value in values.items() if name not in first and value != defaults[name]}
    return [changed] if changed else []


def shuffled(items: Iterable[T], *seed: object, key: Callable[[T], object] = str) -> list[T]:
    """A seeded order in which two items keep their places relative to each other, whatever else is in the list."""
    return sorted(items, key=lambda item: digest(*seed, key(item)))

"""A section of a job file: one entry or a list of them, in which a list of values is an axis."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from pydantic_core import core_schema

from acts_ray.support.errors import InputError
from acts_ray.support.settings import Settings

S = TypeVar("S", bound=Settings)

Place = tuple[str | int, ...]

# The setting that an entry gives when it is written as one word, by section.
SHORTHAND = {"models": "id", "tasks": "name", "prompts": "style", "methods": "name"}


class Section(Generic[S]):
    """Its entries are of the type `S`. They are checked when their axes are multiplied out, each at its own place."""

    def __init__(self, key: str, given: object) -> None:
        self.key, self.given = key, given

    def entries(self) -> Iterator[tuple[Place, dict[str, Any]]]:
        """Give each entry as a mapping, with its place."""
        if self.given is None or self.given == []:
            raise InputError("is empty", self.key)
        placed: list[tuple[Place, object]] = [((self.key,), self.given)]
        if isinstance(self.given, list):
            placed = [((self.key, index), entry) for index, entry in enumerate(self.given)]
        for place, entry in placed:
            if isinstance(entry, str) and self.key in SHORTHAND:
                entry = {SHORTHAND[self.key]: entry}
            if not isinstance(entry, dict):
                raise InputError(f"expected a mapping of settings, got {entry!r:.80}", *place)
            yield place, entry

    def sets(self) -> set[str]:
        """Give the keys that any of its entries sets."""
        return {key for _, entry in self.entries() for key in entry}

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda given, info: cls(str(info.field_name), given),
            serialization=core_schema.plain_serializer_function_ser_schema(lambda section: section.given),
        )

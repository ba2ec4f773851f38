"""One row of a user's file. It knows where it came from, so that every fault can be named by its place."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from acts_analysis.io.files.literals import read_literal
from acts_analysis.support.errors import FileError
from acts_analysis.support.names import column_key

_CLASH = object()
_ABSENT = object()


class SheetDate(str):
    """A cell that a spreadsheet holds as a date or a time, whatever was typed into it."""

    __slots__ = ()


class Origin(NamedTuple):
    """What a row's file says about its values."""

    flat: bool = False  # its cells hold only text, so a list is written out in one
    semicolons: bool = False  # a sign that its numbers may have decimal commas
    hint: str = ""  # for the message about a column that it lacks


_NESTED = Origin()


class Record:
    def __init__(self, fields: Iterable[tuple[str, Any]], place: str, origin: Origin = _NESTED) -> None:
        self.place = place
        self.origin = origin
        self.fields = list(fields)
        self._values: dict[str, Any] = {}
        for name, value in self.fields:
            key = column_key(str(name))
            self._values[key] = _CLASH if key in self._values else value

    def fault(self, cause: str) -> Exception:
        return FileError(f"{self.place}: {cause}")

    def has(self, name: str) -> bool:
        return column_key(name) in self._values or self._find(name) is not _ABSENT

    def get(self, *names: str) -> Any:
        """Give the value in the first of these columns that the row has. A dotted name is a nested column."""
        for name in names:
            if (value := self._find(name)) is not _ABSENT:
                return value
        present = ", ".join(f"{name!r:.60}" for name in list(self._names(names[0]))[:30])
        raise self.fault(f"there is no column {names[0]!r}; the row has {present or 'none'}{self.origin.hint}")

    def literal(self, text: str, name: str) -> Any:
        """Read the list or the mapping that this text of a column spells."""
        try:
            return read_literal(text)
        except ValueError as error:
            raise self.fault(f"{name!r} is not a list or a mapping as JSON or Python writes one: {error}") from None

    def _find(self, name: str) -> Any:
        value = self._values.get(column_key(name), _ABSENT)
        if value is _CLASH:
            if len(exact := [value for other, value in self.fields if other == name]) == 1:
                return exact[0]
            raise self.fault(f"more than one column is named {name!r}")
        if value is not _ABSENT or "." not in name:
            return value
        outer, _, inner = name.rpartition(".")
        return self._within(self._find(outer), outer, inner)

    def _within(self, value: Any, outer: str, inner: str) -> Any:
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            value = self.literal(value, outer)
        if isinstance(value, Mapping):
            return type(self)(value.items(), self.place)._find(inner)
        if not isinstance(value, list):
            return _ABSENT
        if inner.isdecimal() and len(inner) < 10:
            return value[int(inner)] if int(inner) < len(value) else None
        found = [self._within(item, outer, inner) for item in value if isinstance(item, Mapping)]
        return _ABSENT if len(found) < len(value) or _ABSENT in found else found

    def _names(self, sought: str) -> Iterable[str]:
        """Give the row's names, and those inside the column where a dotted name was sought."""
        for name, value in self.fields:
            if "." in sought and column_key(str(name)) == column_key(sought.partition(".")[0]):
                with suppress(ValueError):
                    inside = read_literal(value) if isinstance(value, str) else value
                    yield from (f"{name}.{key}" for key in (inside if isinstance(inside, Mapping) else ()))
            if name:
                yield name

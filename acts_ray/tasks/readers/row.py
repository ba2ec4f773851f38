"""One record of a data file. It knows where it came from, so that every fault can be named by its place."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from acts_ray.support.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
MAX_ROW_CHARS = 4_000_000

_CLASH = object()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Column names match whatever their letter case and their spaces or underscores."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


class Row:
    def __init__(self, fields: Iterable[tuple[str, Any]], place: str, *, semicolons: bool = False) -> None:
        self.place = place
        self.semicolons = semicolons  # a sign that the file's numbers may have decimal commas
        self.fields = list(fields)
        self._values: dict[str, Any] = {}
        for name, value in self.fields:
            key = column_key(str(name))
            self._values[key] = _CLASH if key in self._values else value

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def has(self, name: str) -> bool:
        return column_key(name) in self._values

    def get(self, *names: str) -> Any:
        """The value in the first of these columns that the row has."""
        for name in filter(self.has, names):
            if (value := self._values[column_key(name)]) is not _CLASH:
                return value
            if len(exact := [value for other, value in self.fields if other == name]) == 1:
                return exact[0]
            raise self.fault(f"more than one column is named {name!r}")
        present = ", ".join(f"{name!r:.60}" for name, _ in self.fields[:30] if name)
        raise self.fault(f"there is no column {names[0]!r}; the row has {present or 'none'}")

    def text(self, *names: str) -> str:
        if not (text := self.as_text(self.get(*names), names[0])):
            raise self.fault(f"{names[0]!r} is empty")
        return text

    def optional(self, *names: str) -> str:
        return self.as_text(self.get(*names), names[0]) if any(map(self.has, names)) else ""

    def integer(self, *names: str) -> int:
        text = self.text(*names)
        if not text.isdecimal() or len(text) > 18:
            raise self.fault(f"{names[0]!r} should be a whole number, got {text!r:.80}")
        return int(text)

    def items(self, name: str) -> list[Any]:
        if not isinstance(value := self.get(name), list | tuple):
            raise self.fault(f"{name!r} should be a list, got {value!r:.80}")
        return list(value)

    def texts(self, name: str) -> list[str]:
        return [self.as_text(value, name) for value in self.items(name)]

    def inner(self, value: object) -> "Row":
        """A record inside this one."""
        return record(value, self.place)

    def records(self, name: str) -> list["Row"]:
        """A list of records, which the Hub often stores as a record of parallel lists."""
        if not isinstance(value := self.get(name), Mapping):
            return [self.inner(item) for item in self.items(name)]
        columns = [self.inner(value).items(key) for key in value]
        if len(set(map(len, columns))) > 1:
            raise self.fault(f"the lists in {name!r} differ in length")
        return [Row(zip(value, cells, strict=True), self.place) for cells in zip(*columns, strict=True)]

    def as_text(self, value: object, name: str) -> str:
        """A single value as it was typed, less the space around it."""
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        if isinstance(value, Mapping | list | tuple | set | bytes):
            raise self.fault(f"{name!r} should be a single value, got {value!r:.80}")
        if isinstance(value, bool):
            return str(value).lower()
        text = format(Decimal(str(value)), "f") if isinstance(value, float | Decimal) else str(value)
        if len(text) > MAX_ROW_CHARS:
            raise too_long(self.place)
        try:
            text.encode()
        except UnicodeEncodeError:  # JSON can spell half a character, which no tokenizer or Parquet file takes
            raise self.fault(f"{name!r} holds half of a Unicode surrogate pair") from None
        return text.replace("\r\n", "\n").strip()


def record(value: object, place: str) -> Row:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected a record with named fields, got {value!r:.80}")
    return Row(value.items(), place)


def too_long(place: str) -> InputError:
    return InputError(f"{place}: the row is longer than the limit of {MAX_ROW_CHARS:,} characters")


def too_many(source: object) -> InputError:
    return InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows")

"""A record of a task's data, with its values as the types that tasks need."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from acts_analysis.io.files.limits import MAX_ROW_CHARS, too_long
from acts_analysis.io.files.record import Record
from acts_ray.support.errors import InputError


class Row(Record):
    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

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
        if isinstance(value := self.get(name), str) and self.origin.flat and value.startswith("["):
            value = self.literal(value, name)
        if not isinstance(value, list | tuple):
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
        return self.records_in(value, name)

    def records_in(self, value: Mapping[str, Any], name: str) -> list["Row"]:
        """The records in a mapping of parallel lists."""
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
            raise InputError(str(too_long(self.place)))
        try:
            text.encode()
        except UnicodeEncodeError:  # JSON can spell half a character, which no tokenizer or Parquet file takes
            raise self.fault(f"{name!r} holds half of a Unicode surrogate pair") from None
        return text.replace("\r\n", "\n").strip()


def record(value: object, place: str) -> Row:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected a record with named fields, got {value!r:.80}")
    return Row(value.items(), place)

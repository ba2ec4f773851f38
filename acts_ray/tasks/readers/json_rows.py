"""JSON and JSON Lines, whichever the extension says. Numbers stay text, so that 1.10 keeps its zero."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from acts_ray.support.errors import InputError
from acts_ray.tasks.readers.row import MAX_ROW_CHARS, MAX_ROWS, Row, record, too_long, too_many

_SPACE = re.compile(r"[\s\ufeff]*")


def json_rows(text: str, source: str, columns: Sequence[str]) -> Iterator[Row]:
    if text.count("}\n{") >= MAX_ROWS:  # JSON Lines can be refused before any of it is decoded
        raise too_many(source)
    for value, line, size, alone in _values(text, source):
        row = record(value, f"{source}, line {line}")
        if alone and not any(map(row.has, columns)) and (inside := _wrapped(value)):
            yield from (record(item, f"{source}, record {number}") for number, item in enumerate(inside, 1))
        elif size > MAX_ROW_CHARS:
            raise too_long(row.place)
        elif any(field not in (None, "") for field in value.values()):
            yield row


def _wrapped(document: dict[str, Any]) -> list[Any]:
    """The rows of `{"examples": [row, ...]}` or of `{id: row, ...}`."""
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    return list(document.values()) if all(isinstance(value, dict) for value in document.values()) else []


def _values(text: str, source: str) -> Iterator[tuple[Any, int, int, bool]]:
    """The items of an array, or the values of a stream: each with its line, length, and whether it is the whole file.

    They are decoded one at a time because `json.loads` does not say where a value was.
    """
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_fields)
    first = start = _skip(text, 0)
    if in_array := text.startswith("[", start):
        start = _skip(text, start + 1)
    line, counted = 1, 0
    try:
        while start < len(text) and not (in_array and text[start] == "]"):
            line, counted = line + text.count("\n", counted, start), start
            value, end = decoder.raw_decode(text, start)
            after = _skip(text, end)
            yield value, line, end - start, start == first and after == len(text)
            if in_array and not text.startswith((",", "]"), after):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, after)
            start = _skip(text, after + 1) if text.startswith(",", after) else after
        if in_array and text[start:].strip() != "]":
            raise json.JSONDecodeError("Expecting the file to end with the array's ']'", text, start)
    except json.JSONDecodeError as error:
        where = f" on line {error.lineno}" if error.lineno != line else ""
        raise InputError(f"{source}, line {line}: not valid JSON: {error.msg.removesuffix(' at')}{where}") from None
    except RecursionError:
        raise InputError(f"{source}, line {line}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{source}, line {line}: {error}") from None


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r:.80} is given twice, with different values")
    return fields


def _skip(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position

"""Decodes JSON a value at a time, since `json.loads` does not say where a value was."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from acts_analysis.support.errors import FileError

_SPACE = re.compile(r"[\s\ufeff]*")


class Number(str):
    """A JSON number as it was typed, so that 1.10 keeps its zero."""

    __slots__ = ()


class Found(NamedTuple):
    value: Any
    line: int
    chars: int
    alone: bool  # it is the whole file


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and (twice := [key for key, value in pairs if fields[key] != value]):
        raise ValueError(f"the key {twice[0]!r:.80} is given twice, with different values")
    return fields


DECODER = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=lambda name: None if name == "NaN" else Number(name),
    object_pairs_hook=_fields,
)


def json_values(text: str, source: object) -> Iterator[Found]:
    """Give the items of an array, or else the values that follow each other, as in JSON Lines."""
    first = start = _skip(text, 0)
    if in_array := text.startswith("[", start):
        start = _skip(text, start + 1)
    line, counted = 1, 0
    try:
        while start < len(text) and not (in_array and text[start] == "]"):
            line, counted = line + text.count("\n", counted, start), start
            value, end = DECODER.raw_decode(text, start)
            after = _skip(text, end)
            yield Found(value=value, line=line, chars=end - start, alone=start == first and after == len(text))
            if in_array and not text.startswith((",", "]"), after):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, after)
            start = _skip(text, after + 1) if text.startswith(",", after) else after
        if in_array and text[start:].strip() != "]":
            raise json.JSONDecodeError("Expecting the file to end with the array's ']'", text, start)
    except json.JSONDecodeError as error:
        where = f" on line {error.lineno}" if error.lineno != line else ""
        advice = "; write each backslash twice, as in \\\\sqrt" if "escape" in error.msg else ""
        cause = f"{error.msg.removesuffix(' at')}{where}{advice}"
        raise FileError(f"{source}, line {line}: not valid JSON: {cause}") from None
    except RecursionError:
        raise FileError(f"{source}, line {line}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise FileError(f"{source}, line {line}: {error}") from None


def typed(value: Any) -> Any:
    """Turn the numbers of a decoded value back into numbers."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    return json.loads(value) if isinstance(value, Number) else value


def _skip(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position

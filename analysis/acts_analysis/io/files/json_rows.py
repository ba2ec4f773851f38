"""Finds the rows of a JSON file: lines, an array, or one object that holds them, as pandas and others write it."""

from collections.abc import Iterator, Sequence
from typing import Any

from acts_analysis.io.files.json_values import json_values
from acts_analysis.io.files.limits import MAX_ROW_CHARS, too_long
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.support.errors import FileError
from acts_analysis.support.names import column_key, fit

_SPLIT = {"columns", "index", "data"}  # pandas' orient="split"


def json_rows(text: str, file: TableFile) -> Iterator[tuple[str, dict[str, Any]]]:
    """Give each row that holds anything, with its place in the file."""
    for found in json_values(text, file.path):
        if found.alone and isinstance(found.value, dict) and (inside := _inside(found.value, file)):
            rows = [(f"record {number}", row) for number, row in enumerate(inside, 1)]
        elif found.chars > MAX_ROW_CHARS:
            raise too_long(f"{file.path}, line {found.line}")
        else:
            rows = [(f"line {found.line}", found.value)]
        for place, row in rows:
            if isinstance(row, list) and file.columns:
                row = _named(file.columns, row, f"{file.path}, {place}")
            elif not isinstance(row, dict):
                raise FileError(f"{file.path}, {place}: expected a record with named fields, got {row!r:.80}")
            if any(value not in (None, "") for value in row.values()):
                yield place, row


def _inside(document: dict[str, Any], file: TableFile) -> list[Any]:
    """Give the rows that the file's one object holds, or none if it is a row itself."""
    values = list(document.values())
    if document.keys() <= _SPLIT and all(isinstance(document.get(key), list) for key in ("columns", "data")):
        names = list(map(str, document["columns"]))
        return [_named(names, row, f"{file.path}, record {n}") for n, row in enumerate(document["data"], 1)]
    if set(map(column_key, document)) & set(map(column_key, file.expected)):
        return _by_column(document, file)
    if fit(document, file.expected)[0]:  # it has the outer part of a dotted name
        return []
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    return values if all(isinstance(value, dict) for value in values) else []


def _by_column(document: dict[str, Any], file: TableFile) -> list[Any]:
    """Turn `{column: {index: value}}` or `{column: [value]}` into rows."""
    columns = list(document.values())
    if all(isinstance(column, dict) for column in columns):
        indices = dict.fromkeys(index for column in columns for index in column)
        return [{name: column.get(index) for name, column in document.items()} for index in indices]
    if not all(isinstance(column, list) for column in columns):
        return []
    if any(isinstance(item, dict) and "role" in item for column in columns for item in column[:1]):
        return []  # one row, with a chat and a list of answers
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"{name!r:.40} has {len(column)}" for name, column in document.items())
        raise FileError(f"{file.path}: its columns differ in length: {lengths:.300}")
    return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _named(names: Sequence[str], cells: object, place: str) -> dict[str, Any]:
    if not isinstance(cells, list) or len(cells) != len(names):
        raise FileError(f"{place}: expected a list of {len(names)} values, one for each column, got {cells!r:.80}")
    return dict(zip(names, cells, strict=True))

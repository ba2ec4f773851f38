"""Opens a file by its extension, and gives its rows one by one or as frames."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import polars as pl

from acts_analysis.io.files import limits
from acts_analysis.io.files.delimited import delimited_grid
from acts_analysis.io.files.grid import Grid
from acts_analysis.io.files.json_rows import json_rows
from acts_analysis.io.files.json_values import typed
from acts_analysis.io.files.limits import MAX_ROW_CHARS, MAX_ROWS, too_long, too_many
from acts_analysis.io.files.parquet import parquet_rows
from acts_analysis.io.files.record import Origin, Record, SheetDate
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.io.files.workbook import DATE_MARK, workbook_grid
from acts_analysis.support.errors import FileError

R = TypeVar("R", bound=Record)

_BATCH = 20_000  # rows of JSON that are Python objects at once


class TextFrame(NamedTuple):
    """Some rows of a file, as text. An empty cell is null."""

    names: Sequence[str]  # as the file has them, so they may repeat or be empty
    cells: pl.DataFrame  # a column for each name
    places: pl.Series  # of each row, named for what it counts; text if it says that itself


def read_records(file: TableFile, kind: type[R]) -> Iterator[R]:
    """Give the rows of a file that is small enough to hold in memory."""
    file.check_size()
    _check_format(file)
    count = 0
    for count, record in enumerate(_records(file, kind), 1):
        if count > MAX_ROWS:
            raise too_many(file.path)
        yield record
    if not count:
        raise _no_rows(file)


def read_text_frames(file: TableFile) -> Iterator[TextFrame]:
    """Give the rows of any file but Parquet, with the same names in each frame. CSV is never in memory all at once."""
    if _is_json(file):
        yield _json_frame(file)
        return
    with _grid(file) as grid:
        rows = None
        for rows in grid.rows():
            cells = pl.exclude("line") if grid.delimiter else pl.exclude("line").str.strip_prefix(DATE_MARK)
            filled = rows.select(pl.when(cells != "").then(cells))
            yield TextFrame(names=grid.names, cells=filled, places=rows["line"].alias(grid.unit))
        if rows is None:
            raise _no_rows(file)


def _check_format(file: TableFile) -> None:
    if file.suffix not in limits.SUFFIXES:
        formats = "CSV, TSV, JSON, JSONL, Parquet or an .xlsx workbook"
        raise FileError(f"cannot read {file.path}: save it as {formats}, with that extension")


def _records(file: TableFile, kind: type[R]) -> Iterator[R]:
    if file.suffix == ".parquet":
        rows = parquet_rows(file)
    elif _is_json(file):
        text = file.whole_text()
        if text.count("}\n{") >= MAX_ROWS:  # JSON Lines can be refused before any of it is decoded
            raise too_many(file.path)
        rows = json_rows(text, file)
    else:
        return _grid_records(file, kind)
    return (kind(row.items(), f"{file.path}, {place}") for place, row in rows)


def _grid_records(file: TableFile, kind: type[R]) -> Iterator[R]:
    frames: list[pl.DataFrame] = []
    with _grid(file) as grid:
        for rows in grid.rows():  # counting first refuses a huge file many times sooner than making its records would
            frames.append(rows)
            if sum(map(len, frames)) > MAX_ROWS:
                raise too_many(file.path)
    names, origin = grid.names, Origin(flat=True, semicolons=grid.delimiter == ";", hint=grid.hint)
    for line, *cells in (row for rows in frames for row in rows.iter_rows()):
        place = f"{grid.source}, {grid.unit} {line}"
        if sum(map(len, cells)) > MAX_ROW_CHARS:
            raise too_long(place)
        if not grid.delimiter:
            cells = [SheetDate(cell[1:]) if cell.startswith(DATE_MARK) else cell for cell in cells]
        yield kind(zip(names, cells, strict=True), place, origin)


@contextmanager
def _grid(file: TableFile) -> Iterator[Grid]:
    if file.suffix in limits.WORKBOOKS:
        yield workbook_grid(file)
    else:
        with file.text() as text:
            yield delimited_grid(text, file)


def _is_json(file: TableFile) -> bool:
    if file.suffix != ".txt":
        return file.suffix in limits.JSON
    with file.text() as text:
        return text.read(4096).lstrip("\ufeff \t\n").startswith(("{", "["))


def _json_frame(file: TableFile) -> TextFrame:
    """It is one frame, since a key may first appear in the last row."""
    rows = json_rows(file.whole_text(), file)
    frames: list[pl.DataFrame] = []
    places: list[pl.Series] = []
    while batch := list(islice(rows, _BATCH)):
        names = dict.fromkeys(name for _, row in batch for name in row)
        frames.append(pl.DataFrame({name: _texts(row.get(name) for _, row in batch) for name in names}))
        places.append(pl.Series([place for place, _ in batch]))
    if not frames:
        raise _no_rows(file)
    cells = pl.concat(frames, how="diagonal")
    return TextFrame(names=cells.columns, cells=cells, places=pl.concat(places))


def _texts(values: Iterable[Any]) -> pl.Series:
    texts = [value if value is None or isinstance(value, str) else json.dumps(typed(value)) for value in values]
    try:
        column = pl.Series(texts, dtype=pl.String)
    except (UnicodeError, TypeError):  # JSON can spell half a character, as a reply that was cut off may end
        column = pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)
    return column.str.strip_chars().replace("", None)


def _no_rows(file: TableFile) -> FileError:
    return FileError(f"{file.path} has no rows" + (" under a header" if file.suffix in (".csv", ".tsv") else ""))

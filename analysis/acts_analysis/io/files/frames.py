"""Gives a file as frames, with the caller's spelling of the columns that it knows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from acts_analysis.io.files.reader import read_text_frames
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import column_key

Place = Callable[[int], str]  # where the row with this index is in its file


class Part(NamedTuple):
    table: pl.LazyFrame
    place: Place


def row_place(index: int) -> str:
    return f"row {index + 1}"


def read_frames(
    file: TableFile, known: Collection[str], fetched: Collection[str] | None = None, without: Collection[str] = ()
) -> Iterator[Part]:
    """Give Parquet as one lazy frame, and any other file as frames of text, so that the ids 007 and 7 stay apart.

    From Parquet in an object store only the columns `fetched` are read, or with `None` all but those of `without`.
    """
    if file.suffix != ".parquet":
        for frame in read_text_frames(file):
            yield Part(table=_named(frame.cells.lazy(), frame.names, known), place=partial(_place, frame.places))
        return
    if isinstance(file.path, Path):
        with file.binary():  # for its message, if the file cannot be opened
            table = pl.scan_parquet(file.path, glob=False)
    else:
        table = pl.DataFrame(file.path.read_columns(fetched, without)).lazy()
    yield Part(table=_named(table, table.collect_schema().names(), known), place=row_place)


def _place(places: pl.Series, index: int) -> str:
    return f"{places.name} {places[index]}".strip()


def _named(table: pl.LazyFrame, names: Sequence[str], known: Collection[str]) -> pl.LazyFrame:
    """A column with no name, such as an index, is left out."""
    spelled = {column_key(name): name for name in known}
    columns: dict[str, pl.Expr] = {}
    for index, name in enumerate(names):
        ours = spelled.get(column_key(name), name)
        if ours in columns and ours in known:
            raise AnalysisError(f"there are two columns named {ours!r}, in some letter case; rename one")
        if name:
            columns[f"{ours} ({index + 1})" if ours in columns else ours] = pl.nth(index)
    return table.select(column.alias(name) for name, column in columns.items())

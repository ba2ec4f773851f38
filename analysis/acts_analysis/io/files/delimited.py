"""CSV and TSV, as spreadsheets and people write them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, product
from typing import TextIO

import polars as pl

from acts_analysis.io.files.grid import HEADER_LINES, Grid, block
from acts_analysis.io.files.limits import MAX_ROW_CHARS, too_long
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.support.errors import FileError
from acts_analysis.support.names import fit

DELIMITERS = ",;\t|"
BLOCK_CHARS = 4_000_000

_QUOTING = 'quote the whole value, and write each quote inside it as ""'
# Where a comma or a semicolon is punctuation, and no delimiter.
_PUNCTUATION = re.compile(r"[,;|](?= |$)|(?<=\d),(?=\d{3})|[(\[{][^()\[\]{}]*[)\]}]|\$[^$]*\$")


def delimited_grid(text: TextIO, file: TableFile) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    head = [text.readline() for _ in range(HEADER_LINES)]
    head[0] = head[0].removeprefix("\ufeff")
    if "\0" in head[0] and not file.columns:
        raise FileError(f"{file.path}, line 1: not {file.encoding or 'UTF-8'} text; {file.encoding_advice}")
    hint = ""
    if file.columns:
        delimiter, header, skipped = _delimiter_for(head, file), list(file.columns), 0
    else:
        delimiter, above = _find_header(head, file.expected)
        reader = csv.reader(head[above:], delimiter=delimiter, skipinitialspace=True)
        try:
            header = next(reader, [])
        except csv.Error:
            raise too_long(f"{file.path}, line {above + 1}") from None
        skipped = above + reader.line_num
        if file.has_keys and not fit(header, file.expected)[0]:
            hint = "; if the file has no header, name its columns in `columns`"
    blocks = _blocks("".join(head[skipped:]), text, skipped + 1, delimiter, len(header), str(file.path))
    return Grid(source=str(file.path), header=header, blocks=blocks, delimiter=delimiter, hint=hint)


def _find_header(head: Sequence[str], expected: Sequence[str]) -> tuple[str, int]:
    """Give the delimiter and the line's index that yield the most of the expected columns.

    Questions are full of commas and semicolons, which mislead a sniffer that counts them; the header does not.
    """
    index, delimiter = max(
        product(range(len(head)), DELIMITERS), key=lambda way: fit(_cells(head[way[0] : way[0] + 1], way[1]), expected)
    )
    return delimiter, index


def _delimiter_for(head: Sequence[str], file: TableFile) -> str:
    """Give the delimiter under which the first row has a value for each of the `columns`."""
    width, lines = len(file.columns or ()), list(filter(str.strip, head))
    rows = {delimiter: _cells(lines, delimiter) for delimiter in ("\t," if file.suffix == ".tsv" else ",\t") + ";|"}
    for delimiter, cells in rows.items():
        if not lines or (len(cells) >= width and not any(cells[width:])):
            return delimiter
    most = max(map(len, rows.values()))
    raise FileError(f"{file.path}: `columns` has {width} names, and the first row has {most} values")


def _cells(lines: Sequence[str], delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    return []


def _blocks(start: str, text: TextIO, line: int, delimiter: str, width: int, source: str) -> Iterator[pl.DataFrame]:
    while chunk := start + text.read(BLOCK_CHARS) + text.readline():
        if '"' in chunk:
            rows, taken = _quoted(chunk, text, line, delimiter, width, source)
        else:  # with no quote, a line is a row and a delimiter always delimits, and Polars splits much faster
            cells = pl.Series("cells", [chunk.removesuffix("\n")]).str.split("\n").explode().str.split(delimiter)
            taken = len(cells)
            rows = pl.DataFrame({"line": pl.int_range(line, line + taken, eager=True), "cells": cells})
        yield rows
        start, line = "", line + taken


def _quoted(chunk: str, rest: TextIO, line: int, delimiter: str, width: int, source: str) -> tuple[pl.DataFrame, int]:
    """Read the rows that start in this chunk, and count their lines. The last may run on into the rest."""
    lines = io.StringIO(chunk, newline="\n").readlines()
    reader = csv.reader(chain(lines, rest), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    starts, tall = [], []
    while (index := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            if "field limit" in str(error) and reader.line_num == index + 1:
                raise too_long(f"{source}, line {line + index}") from None
            # Many TSV files quote nothing, so a value may start with a quotation.
            cells = lines[index].split("\t")
            if delimiter != "\t" or reader.line_num > index + 1 or len(cells) != width or "end of data" in str(error):
                cause = f"a value opens with a double quote and does not end with one; {_QUOTING}"
                raise FileError(f"{source}, line {line + index}: {cause}") from None
        if reader.line_num > index + 1:
            tall.append(len(rows))
        starts.append(line + index)
        rows.append(cells)
    # A file with other values of several lines was written by something that knows how to quote.
    if tall and all(_swallows_rows(rows[index], delimiter, width) for index in tall):
        raise FileError(
            f"{source}, line {starts[tall[0]]}: a double quote opens a value that runs on over the next lines, which "
            f"look like rows of their own; {_QUOTING}, or use JSON Lines if they are one value"
        )
    return block(starts, rows), reader.line_num


def _swallows_rows(cells: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether every line of this row would be a whole row, had its quotes been taken as text."""
    columns = []
    for cell in cells:
        lines = cell.split("\n")
        bare = lines if delimiter == "\t" else [_PUNCTUATION.sub("", line) for line in lines]
        columns.append("\n".join(bare) if len(lines) > 1 else "_")
    lines = delimiter.join(columns).split("\n")
    return width > 1 and all(line.count(delimiter) == width - 1 for line in lines if line.strip())

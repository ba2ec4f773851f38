"""CSV and TSV, as spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest

from acts_ray.support.errors import InputError
from acts_ray.tasks.readers.row import MAX_ROW_CHARS, MAX_ROWS, Row, column_key, too_long, too_many

DELIMITERS = ",;\t|"
HEADER_LINES = 50  # how far down the header may be


def delimited_rows(text: str, source: str, columns: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    delimiter, header_line = _find_header(text, columns)
    if text.count("\n") > MAX_ROWS:  # counting first refuses a huge file many times sooner than reading it would
        with suppress(csv.Error):
            filled = filter(any, csv.reader(_lines(text, header_line + 1), delimiter=delimiter))
            if next(islice(filled, MAX_ROWS, None), None):
                raise too_many(source)
    header: list[str] = []
    for line, cells in _records(text, source, delimiter, header_line):
        if not header:
            header = cells
        elif any(cells) and cells != header:  # files that were joined repeat their header
            # A value under no name is the tail of a cell that was split; a nameless first column is an index.
            named = max((index for index, name in enumerate(header) if name), default=0) + 1
            if any(cells[named:]):
                raise InputError(
                    f"{source}, line {line}: more values than the header's {named} columns; "
                    f"put double quotes around a value that contains {delimiter!r}"
                )
            fields = zip_longest(header[:named], cells[:named], fillvalue="")
            yield Row(fields, f"{source}, line {line}", semicolons=delimiter == ";")


def _find_header(text: str, columns: Sequence[str]) -> tuple[str, int]:
    """The delimiter and line that give the most of the expected columns.

    Questions are full of commas and semicolons, which mislead a sniffer that counts them; the header does not.
    """
    wanted = set(map(column_key, columns))
    best, found = (0, False), (DELIMITERS[0], 1)
    for number, line in enumerate(text[:MAX_ROW_CHARS].split("\n", HEADER_LINES)[:HEADER_LINES], 1):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = {column_key(cell) for cell in cells if cell.strip() and len(cell) < 200}
                if (fit := (len(names & wanted), len(names) > 1)) > best:
                    best, found = fit, (delimiter, number)
    return found


def _records(text: str, source: str, delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Each record from line `first` on, with the line on which it starts."""
    reader = csv.reader(_lines(text, first), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if sum(map(len, cells)) > MAX_ROW_CHARS:
                raise too_long(f"{source}, line {line}")
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(f"{source}, line {line}") from None
        raise InputError(
            f"{source}, line {line}: a value opens with a double quote and does not end with one; "
            'quote the whole value, and write each quote inside it as ""'
        ) from None


def _lines(text: str, first: int) -> Iterator[str]:
    """`splitlines` would also break at form feeds and other characters that a question may hold."""
    return islice((line[0] for line in re.finditer(r".*\n|.+", text)), first - 1, None)

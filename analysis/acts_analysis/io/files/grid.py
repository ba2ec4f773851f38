"""The rules that delimited text and sheets share: which lines under the header are rows, and what they hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from acts_analysis.support.errors import FileError
from acts_analysis.support.names import column_key

HEADER_LINES = 50  # how far down the header may be

# Not a form feed or a vertical tab: at the start of a value they are what is left of \frac or \vec.
_SPACES = " \t\n\r\x85\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


@dataclass(frozen=True, kw_only=True)
class Grid:
    source: str  # the file, and its sheet
    header: Sequence[str]
    blocks: Iterable[pl.DataFrame]  # what is under the header, as `block` gives it
    delimiter: str = ""  # none for a sheet
    hint: str = ""  # for the message about a column that it lacks

    @property
    def names(self) -> list[str]:
        """The header up to its last name. A column before that may have none, as an index has."""
        names = [name.strip() for name in self.header]
        return names[: max((index for index, name in enumerate(names) if name), default=0) + 1] or [""]

    @property
    def unit(self) -> str:
        return "line" if self.delimiter else "row"

    def rows(self) -> Iterator[pl.DataFrame]:
        """Give frames of `line` and then a column of text for each name, in which an empty cell is empty text."""
        width = len(self.names)
        cells = [pl.col("cells").list.get(index, null_on_oob=True).alias(str(index)) for index in range(width)]
        for given in self.blocks:
            self._refuse_extra_values(given, width)
            rows = given.select("line", *(cell.str.strip_chars(_SPACES).fill_null("") for cell in cells))
            rows = rows.filter(pl.any_horizontal(pl.exclude("line") != ""))
            if len(rows := self._without_headers(rows)):
                yield rows

    def _refuse_extra_values(self, given: pl.DataFrame, width: int) -> None:
        """A value under no name is the tail of a cell that was split."""
        wide = given.filter(pl.col("cells").list.len() > width)
        if len(wide := wide.filter(pl.col("cells").list.slice(width).list.join("").str.strip_chars() != "")):
            advice = f"put double quotes around a value that contains {self.delimiter!r}"
            raise FileError(
                f"{self.source}, {self.unit} {wide['line'][0]}: more values than the {width} named columns; "
                + (advice if self.delimiter else "give every column a name")
                + self.hint
            )

    def _without_headers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Files that were joined repeat their header."""
        names, keys, repeats = self.names, list(map(column_key, self.names)), []
        last = pl.col(str(len(names) - 1)).str.strip_chars_start("\ufeff").str.to_lowercase()
        for line, *cells in rows.filter(last.is_in([name.lower() for name in names if name])).iter_rows():
            found = [column_key(cell.lstrip("\ufeff")) for cell in cells]
            if found == keys:
                repeats.append(line)
            elif sorted(found) == sorted(keys):
                raise FileError(f"{self.source}, {self.unit} {line}: a second header has the columns in another order")
        return rows.filter(~pl.col("line").is_in(repeats)) if repeats else rows


def block(lines: Sequence[int], rows: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Make a frame of each row's `cells`, and the `line` on which it starts."""
    cells = pl.Series(pa.array(rows, pa.large_list(pa.large_string())))
    return pl.DataFrame({"line": pl.Series(lines, dtype=pl.Int64), "cells": cells})

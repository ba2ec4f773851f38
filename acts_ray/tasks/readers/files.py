"""Gives tasks the rows of the one reader, with its faults as faults of the job."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from acts_analysis.io.files.limits import DELIMITED, JSON, WORKBOOKS
from acts_ray.support.errors import InputError, as_input_errors
from acts_ray.tasks.readers.row import Row


class FileKeys(Protocol):
    """The keys of an entry that say how its files are read."""

    @property
    def encoding(self) -> str | None: ...

    @property
    def columns(self) -> Sequence[str] | None: ...

    @property
    def sheet(self) -> str | None: ...


def file_rows(path: Path, expected: Sequence[str], keys: FileKeys | None = None) -> Iterator[Row]:
    """The rows of a file. `expected` are names that the caller needs; they tell a header from a title."""
    # A replica imports this package, and should not load Polars for it.
    from acts_analysis.io.files.reader import read_records
    from acts_analysis.io.files.table_file import TableFile

    file = TableFile(
        path=path,
        expected=expected,
        encoding=keys.encoding if keys else None,
        columns=keys.columns if keys else None,
        sheet=keys.sheet if keys else None,
        has_keys=keys is not None,
    )
    with as_input_errors():
        yield from read_records(file, Row)


def file_text(path: Path) -> str:
    from acts_analysis.io.files.table_file import TableFile

    with as_input_errors():
        return TableFile(path=path).whole_text()


def check_keys(keys: FileKeys, path: Path) -> None:
    """Refuse a key that would do nothing for this file."""
    formats = {"encoding": (*DELIMITED, *JSON), "columns": (*DELIMITED, *JSON, *WORKBOOKS), "sheet": WORKBOOKS}
    for key, suffixes in formats.items():
        if getattr(keys, key) is not None and path.suffix.lower() not in suffixes:
            raise InputError(f"`{key}` is for a file that ends with {', '.join(suffixes)}, not for {path}", key)

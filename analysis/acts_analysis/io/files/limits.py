"""The formats that are read, and how large a file may be."""

from acts_analysis.support.errors import FileError

DELIMITED = (".csv", ".tsv", ".txt")
JSON = (".json", ".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (*DELIMITED, *JSON, *WORKBOOKS, ".parquet")

MAX_FILE_BYTES = 1_000_000_000  # of a file that is held in memory
MAX_ROWS = 1_000_000
MAX_ROW_CHARS = 4_000_000
MAX_WORKBOOK_BYTES = 100_000_000  # unpacked
MAX_WORKBOOK_CELLS = 3_000_000


def too_long(place: str) -> FileError:
    return FileError(f"{place}: the row is longer than the limit of {MAX_ROW_CHARS:,} characters")


def too_many(source: object) -> FileError:
    return FileError(f"{source} has more than the limit of {MAX_ROWS:,} rows")

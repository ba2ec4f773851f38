"""Opens a data file by its extension, within the limits on size."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acts_ray.support.errors import InputError, describe
from acts_ray.tasks.readers.delimited import delimited_rows
from acts_ray.tasks.readers.json_rows import json_rows
from acts_ray.tasks.readers.row import MAX_FILE_BYTES, MAX_ROWS, Row, too_many

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".txt")


def file_rows(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows of a file. `columns` are names that the caller expects; they tell a header from a title."""
    _check_size(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"cannot read {path}: save it as CSV, TSV, JSON, JSONL or Parquet, with that extension")
    if suffix == ".parquet":
        rows = _parquet_rows(path)
    else:
        text = file_text(path)
        is_json = "json" in suffix or (suffix == ".txt" and text.lstrip().startswith(("{", "[")))
        rows = (json_rows if is_json else delimited_rows)(text, str(path), columns)
    count = 0
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise too_many(path)
        yield row
    if not count:
        raise InputError(f"{path} has no rows")


def file_text(path: Path) -> str:
    _check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}, line {line}: not UTF-8; save the file as UTF-8 ("CSV UTF-8" in Excel)') from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def table_records(table: Any) -> list[dict[str, Any]]:
    """Arrow's rows. Arrow prints the floats, since Python would widen a 32-bit 0.1 to 0.10000000149."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if pa.types.is_floating(field.type):
            column = table.column(index)
            table = table.set_column(index, field.name, pc.if_else(pc.is_nan(column), None, column.cast(pa.string())))
    return list(table.to_pylist())


def _check_size(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise too_many(path)
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            if size > MAX_FILE_BYTES:
                raise InputError(f"{path} unpacks to {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
            records = (record for batch in file.iter_batches(1024) for record in table_records(batch))
            for number, record in enumerate(records, 1):
                if any(value not in (None, "") for value in record.values()):
                    yield Row(record.items(), f"{path}, row {number}")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path} as Parquet: {describe(error)}") from None

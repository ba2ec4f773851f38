"""The rows of a Parquet file or an Arrow table, as Python values."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from acts_analysis.io.files.limits import MAX_FILE_BYTES, MAX_ROWS, too_many
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.support.errors import FileError


def parquet_rows(file: TableFile) -> Iterator[tuple[str, dict[str, Any]]]:
    """Give each row that holds anything, with its place in the file."""
    with file.binary(for_arrow=True) as handle:
        try:
            parquet = pq.ParquetFile(handle)
            if parquet.metadata.num_rows > MAX_ROWS:
                raise too_many(file.path)
            size = sum(parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups))
            if size > MAX_FILE_BYTES:
                raise FileError(f"{file.path} unpacks to {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
            rows = (row for batch in parquet.iter_batches(1024) for row in arrow_rows(batch))
            for number, row in enumerate(rows, 1):
                if any(value not in (None, "") for value in row.values()):
                    yield f"row {number}", row
        except (pa.ArrowException, OSError, KeyError) as error:  # the last is for a map that repeats a key
            cause = " ".join(str(error).split())
            raise FileError(f"cannot read {file.path} as Parquet: {cause:.300}") from None


def arrow_rows(table: Any) -> list[dict[str, Any]]:
    """Arrow prints the floats, since Python would widen a 32-bit 0.1 to 0.10000000149."""
    for index, field in enumerate(table.schema):
        column = table.column(index)
        if pa.types.is_floating(field.type):
            table = table.set_column(index, field.name, pc.if_else(pc.is_nan(column), None, column.cast(pa.string())))
        elif (printed := _printed(field.type)) != field.type:
            table = table.set_column(index, field.name, column.cast(printed))
    return list(table.to_pylist(maps_as_pydicts="strict"))


def _printed(kind: pa.DataType) -> pa.DataType:
    """Give the type with text in place of the 32-bit floats inside it."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_printed(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items = kind.value_field.with_type(_printed(kind.value_type))
        return pa.list_(items) if pa.types.is_list(kind) else pa.large_list(items)
    return pa.string() if pa.types.is_float32(kind) else kind

"""What passes between the driver and a replica in one exchange."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from acts_ray.decoding.runner import Occupancy
from acts_ray.results.rows import Row, to_table
from acts_ray.runtime.queue import Ticketed


class Order(NamedTuple):
    units: Sequence[Ticketed] = ()
    recall: int = 0  # units that it has not started, which another replica could
    leave: bool = False  # it is to stop, and hand over all that it has decoded
    dropped: frozenset[str] = frozenset()  # if not empty: all the configurations that it is to leave out from now on


class Delivery(NamedTuple):
    number: int  # they count from 1
    node: str
    age: float  # of its process, in seconds
    max_batch: int  # 0 while the model loads
    fault: str | None  # the engine has failed, and this replica is finished
    halt: str | None  # why its model cannot go on, though no unit is at fault
    has_left: bool  # it has handed over all that it will
    # These five are as in a worker's `Output`.
    finished: list[int]
    rows: bytes  # see `unpack`
    traces: bytes
    grown: list[tuple[int, list[Row]]]
    returned: list[int]
    decoded: int  # since the start, unfinished units included
    decoding: bool  # the engine has units
    occupancy: Occupancy


def pack(rows: Sequence[Row], schema: pa.Schema) -> bytes:
    return packed(to_table(rows, schema)).to_pybytes() if rows else b""


def packed(rows: pa.Table) -> pa.Buffer:
    """Ray would take milliseconds for a table, which it walks column by column in Python."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows)
    return sink.getvalue()


def unpack(rows: bytes, schema: pa.Schema) -> pa.Table:
    return pa.ipc.open_stream(rows).read_all() if rows else schema.empty_table()

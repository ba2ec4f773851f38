"""Owns one model, in a Ray actor or in the driver. One thread decodes, one grades, and the caller's exchanges units."""

import gc
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from acts_analysis.io.schemas import TRACES
from acts_ray.grading import GradingProcess
from acts_ray.results.rows import Row, to_table
from acts_ray.runtime import watchdog
from acts_ray.runtime.worker import Finished, Setup, Worker
from acts_ray.support import plugins
from acts_ray.support.errors import ActsError, describe

YOUNG_OBJECTS = 100_000  # at Python's default, the collector takes a third of the time to look through live units

T = TypeVar("T")


class Delivery(NamedTuple):
    node: str
    max_batch: int  # 0 while the model loads
    fault: str | None  # the engine has failed, and this replica is finished
    tickets: list[int]
    rows: bytes  # see `unpack`
    traces: bytes
    decoded: int  # since the start, unfinished units included
    decoding: bool  # the engine has units


class Replica:
    def __init__(self, name: str, setup: Setup, user_code: Mapping[str, bytes], node: str) -> None:
        self._setup, self._node, self._folder = setup, node, watchdog.scratch(name)
        self._folder.mkdir(mode=0o700)
        self._activity = watchdog.create(name)
        plugins.unpack(user_code, self._folder)
        sys.path.insert(0, str(self._folder))
        self._gc_threshold = gc.get_threshold()
        self._grader = GradingProcess(str(self._folder))
        # A None wakes the thread that reads the queue, so that it sees `_closed`.
        self._units: SimpleQueue[Any] = SimpleQueue()
        self._decoded: SimpleQueue[Any] = SimpleQueue()
        self._graded: SimpleQueue[Finished] = SimpleQueue()
        self._held = 0
        self._worker: Worker | None = None
        self._fault: str | None = None
        self._closed = False
        self.decode_thread = self._start(self._decode)

    def exchange(self, shard: Sequence[tuple[int, Any]], seconds: float) -> Delivery:
        """Take units, each with its ticket, and hand back those that have finished within that time."""
        for ticket, work in shard:
            assert self._worker, "units are sent only to a replica that has loaded"
            try:
                self._units.put(self._worker.prepare(ticket, work))
            except ActsError as error:
                self._graded.put(Finished(tickets=[ticket], rows=self._setup.failed_rows(work, str(error)), traces=[]))
        self._held += len(shard)
        finished, worker = self._gather(seconds), self._worker
        return Delivery(
            node=self._node,
            max_batch=worker.max_batch if worker else 0,
            fault=self._fault,
            tickets=finished.tickets,
            rows=_pack(finished.rows, self._setup.schema),
            traces=_pack(finished.traces, TRACES),
            decoded=worker.decoded if worker else 0,
            decoding=bool(worker and worker.busy),
        )

    def close(self) -> None:
        """Leave the process as it was found. The threads end after their present step, and free the model."""
        self._closed, self._worker = True, None
        self._units.put(None)
        self._decoded.put(None)
        self._grader.close()
        sys.path.remove(str(self._folder))
        shutil.rmtree(self._folder, ignore_errors=True)
        gc.unfreeze()
        gc.set_threshold(*self._gc_threshold)

    def _gather(self, seconds: float) -> Finished:
        """Each call costs the driver the same, so wait for a quarter of the units: the rest keep the batch full."""
        finished, deadline = Finished(tickets=[], rows=[], traces=[]), time.monotonic() + seconds
        while len(finished.tickets) <= self._held // 4 and (left := deadline - time.monotonic()) > 0:
            for more in _drain(self._graded, left):
                if not more.tickets:  # the model has loaded
                    deadline = 0.0
                finished.tickets.extend(more.tickets)
                finished.rows.extend(more.rows)
                finished.traces.extend(more.traces)
        self._held -= len(finished.tickets)
        return finished

    def _start(self, loop: Callable[..., None], *arguments: object) -> threading.Thread:
        thread = threading.Thread(target=self._guard, args=[loop, *arguments], name=loop.__name__, daemon=True)
        thread.start()
        return thread

    def _guard(self, loop: Callable[..., None], *arguments: object) -> None:
        try:
            loop(*arguments)
        except ActsError as error:
            self._fault = str(error)
        except BaseException as error:
            self._fault = describe(error)
            if not self._closed:
                traceback.print_exc()  # into Ray's log, or to the terminal

    def _decode(self) -> None:
        with closing(self._setup.load(self._activity)) as worker:
            if self._closed:
                return
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            self._worker = worker
            self._graded.put(Finished(tickets=[], rows=[], traces=[]))
            self._start(self._grade, worker)
            while True:
                units = _drain(self._units, 0 if worker.busy else None)
                if self._closed:
                    return
                for ended in worker.step(units):
                    self._decoded.put(ended)

    def _grade(self, worker: Worker) -> None:
        with self._grader:  # it starts a new process if the replica was closed in the middle of a batch
            while (ended := _drain(self._decoded, None)) and not self._closed:
                self._graded.put(worker.finish(ended, self._grader))


def _pack(rows: Sequence[Row], schema: pa.Schema) -> bytes:
    """Ray would take milliseconds for a table, which it walks column by column in Python."""
    if not rows:
        return b""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as stream:
        stream.write_table(to_table(rows, schema))
    return sink.getvalue().to_pybytes()


def unpack(rows: bytes, schema: pa.Schema) -> pa.Table:
    return pa.ipc.open_stream(rows).read_all() if rows else schema.empty_table()


def _drain(queue: "SimpleQueue[T]", timeout: float | None) -> list[T]:
    """Take all that is in a queue with one reader, after waiting that long for the first item."""
    try:
        first = queue.get(timeout=timeout)
    except Empty:
        return []
    return [first, *(queue.get() for _ in range(queue.qsize()))]

"""Owns one model, in a Ray actor or in the driver. One thread decodes, one grades, and the caller's exchanges units."""

import gc
import shutil
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

import psutil

from acts_analysis.io.schemas import TRACES
from acts_ray.decoding.runner import Occupancy
from acts_ray.engines.base import Halted
from acts_ray.grading import GradingProcess
from acts_ray.runtime import watchdog
from acts_ray.runtime.messages import Delivery, Order, pack
from acts_ray.runtime.worker import Output, Setup, Steered, Worker
from acts_ray.support import plugins
from acts_ray.support.errors import ActsError, describe

YOUNG_OBJECTS = 100_000  # at Python's default, the collector takes a third of the time to look through live units
SAVE_S = 10.0  # that a unit decodes before its trace so far is stored; a lost replica wastes no more

T = TypeVar("T")


class Replica:
    def __init__(self, name: str, setup: Setup, user_code: Mapping[str, bytes], node: str) -> None:
        self._setup, self._node, self._folder = setup, node, watchdog.scratch(name)
        self._folder.mkdir(mode=0o700)
        self._born = psutil.Process().create_time()
        self._activity = watchdog.create(name)
        plugins.unpack(user_code, self._folder)
        sys.path.insert(0, str(self._folder))
        self._gc_threshold = gc.get_threshold()
        self._grader = GradingProcess(str(self._folder))
        # A None wakes the thread that reads the queue, so that it sees that it is to stop.
        self._units: SimpleQueue[Any] = SimpleQueue()
        self._decoded: SimpleQueue[Any] = SimpleQueue()
        self._outbox: deque[Output] = deque()
        self._posted = threading.Event()
        self._held = self._recall = self._deliveries = 0
        self._dropped: frozenset[str] = frozenset()
        self._worker: Worker | None = None
        self._fault: str | None = None
        self._halt: str | None = None
        self._leaving = self._has_left = self._closed = False
        self.decode_thread = self._start(self._decode)

    def exchange(self, order: Order, seconds: float) -> Delivery:
        """Take an order, and hand over what has come of the units within that time."""
        self._take(order)
        self._wait(seconds)
        self._deliveries += 1
        has_left, output = self._has_left, Output()  # in this order, so that nothing follows a delivery that says so
        for _ in range(len(self._outbox)):
            output.extend(self._outbox.popleft())
        self._held -= len(output.finished) + len(output.returned)
        worker = self._worker
        occupancy = worker.occupancy() if worker else Occupancy()
        return Delivery(
            number=self._deliveries,
            node=self._node,
            age=time.time() - self._born,
            max_batch=worker.max_batch if worker else 0,
            fault=self._fault,
            halt=self._halt,
            has_left=has_left,
            finished=output.finished,
            rows=pack(output.rows, self._setup.schema),
            traces=pack(output.traces, TRACES),
            grown=output.grown,
            returned=output.returned,
            decoded=worker.decoded if worker else 0,
            decoding=bool(worker and worker.busy),
            occupancy=occupancy._replace(waiting=occupancy.waiting + self._units.qsize()),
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

    def _take(self, order: Order) -> None:
        self._dropped = order.dropped or self._dropped
        for ticket, work in order.units:
            assert self._worker, "units are sent only to a replica that has loaded"
            try:
                self._units.put(self._worker.prepare(ticket, work))
            except Halted as halt:
                self._halt = str(halt)
                break
            except ActsError as error:
                self._post(Output(finished=[ticket], rows=self._setup.failed_rows(work, str(error))))
        self._held += len(order.units)
        self._recall = order.recall
        if order.leave or self._halt:
            self._leaving = True
            self._units.put(None)

    def _wait(self, seconds: float) -> None:
        """Each call costs the driver the same, so wait for a quarter of the units: the rest keep the batch full."""
        deadline, seen, finished = time.monotonic() + seconds, 0, 0
        while finished <= self._held // 4 and self._posted.wait(max(0.0, deadline - time.monotonic())):
            self._posted.clear()
            while seen < len(self._outbox):
                if not (output := self._outbox[seen]).finished and not output.grown:
                    return  # it has loaded, left or returned units, which the driver waits for
                seen, finished = seen + 1, finished + len(output.finished)
            if time.monotonic() >= deadline:
                return

    def _post(self, output: Output) -> None:
        self._outbox.append(output)
        self._posted.set()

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
            self._post(Output())
            self._start(self._grade, worker)
            self._guard(self._serve, worker)
            while not self._closed:  # exchanges still read the worker's counts
                self._units.get()

    def _serve(self, worker: Worker) -> None:
        next_save, dropped = time.monotonic(), None
        while True:
            units = _drain(self._units, 0 if worker.busy else None)
            if self._closed:
                return
            if self._leaving:
                self._post(worker.save(older_than=0))
                self._decoded.put(None)
                return
            try:
                if self._dropped and dropped is not self._dropped:
                    cast(Steered, worker).drop(dropped := self._dropped)
                for ended in worker.step(units):
                    self._decoded.put(ended)
            except Halted as halt:
                self._halt, self._leaving = str(halt), True
            if recall := self._recall:
                self._recall = 0
                self._post(worker.give_back(recall))
            if time.monotonic() >= next_save:
                next_save = time.monotonic() + SAVE_S / 10
                if (saved := worker.save(older_than=SAVE_S)).grown:
                    self._post(saved)

    def _grade(self, worker: Worker) -> None:
        with self._grader:  # it starts a new process if the replica was closed in the middle of a batch
            while not self._has_left and (ended := _drain(self._decoded, None)) and not self._closed:
                self._post(worker.finish([unit for unit in ended if unit is not None], self._grader))
                if ended[-1] is None:
                    self._has_left = True
                    self._post(Output())


def _drain(queue: "SimpleQueue[T]", timeout: float | None) -> list[T]:
    """Take all that is in a queue with one reader, after waiting that long for the first item."""
    try:
        first = queue.get(timeout=timeout)
    except Empty:
        return []
    return [first, *(queue.get() for _ in range(queue.qsize()))]

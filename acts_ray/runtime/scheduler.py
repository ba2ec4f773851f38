"""Runs one model's units on its replicas: resize, dispatch, collect, watch."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from time import monotonic
from typing import Any, Protocol, Self

import pyarrow as pa

from acts_analysis.io.schemas import TRACES
from acts_ray.job.schema import Timeouts
from acts_ray.results.rows import to_table
from acts_ray.runtime.pool import Handle, Pool
from acts_ray.runtime.queue import Ticketed, WorkQueue
from acts_ray.runtime.replica import Delivery, unpack
from acts_ray.support.errors import ActsError
from acts_ray.support.plugins import is_plugin
from acts_ray.support.progress import Progress

UNITS_PER_REPLICA = 8  # fewer are not worth loading a model for
MOST_HELD = 8192
START_S = 20  # a replica that has not answered by then is waiting for a node, not starting its process
STALL_S = 5  # a round of the loop that takes longer was held up, as by storage
LOAD_FAILURES = 3  # in a row, before the model counts as unloadable
POISONED = 3  # units, before an engine that has finished none counts as broken


class Sink(Protocol):
    def add(self, rows: pa.Table, traces: pa.Table, /) -> None: ...

    def commit_if_due(self) -> None: ...


class Scheduler:
    def __init__(self, pool: Pool, sink: Sink, progress: Progress, timeouts: Timeouts) -> None:
        self._pool, self._sink, self._progress, self._timeouts = pool, sink, progress, timeouts
        self._queue = WorkQueue(iter(()), 0)
        self._banned: dict[str, str] = {}  # method -> why
        self._crashes: Counter[str] = Counter()
        self._load_failures = self._poisoned = 0
        self._proven = False  # some unit has finished
        self._most = pool.allotment.max
        self._watched = monotonic()
        self._starved_since: float | None = None  # since when no replica has had a node
        self._told_waiting = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # `ray job stop` allows three seconds, and the last commit comes after this.
        self._pool.release(self._pool.handles, hurry=error is not None)

    def run(self, queue: WorkQueue, *, last: bool = True) -> None:
        """Unless this is the last queue, replicas that run out of work keep their model for the next."""
        self._queue, pool = queue, self._pool
        if queue and not pool.handles:
            self._progress.show(loading=1)
        while unfinished := len(queue) + sum(len(handle.held) for handle in pool.handles):
            self._resize(unfinished, last)
            self._dispatch(unfinished)
            for handle, reply in pool.collect():
                if isinstance(reply, str):
                    self._lose(handle, reply)
                else:
                    self._accept(handle, reply)
            self._watch()
            self._sink.commit_if_due()
            self._report()

    def _resize(self, unfinished: int, last: bool) -> None:
        pool = self._pool
        if not self._queue:
            if last:
                pool.release([handle for handle in pool.handles if not handle.held])
            return
        wanted = min(max(pool.allotment.min, ceil(unfinished / UNITS_PER_REPLICA)), self._most, unfinished)
        for _ in range(wanted - len(pool.handles)):
            pool.grow(self._load_failures)
        # A pending actor makes the autoscaler buy a node.
        if (surplus := len(pool.handles) - wanted) > 0:
            pool.release([handle for handle in pool.handles if handle.node is None][-surplus:])

    def _dispatch(self, unfinished: int) -> None:
        handles = self._pool.handles
        placed = sum(handle.node is not None for handle in handles)
        loading = any(handle.node and not handle.max_batch for handle in handles)
        for handle in handles:
            if handle.call is None:
                shard = self._shard(handle, ceil(unfinished / placed), loading) if handle.max_batch else []
                self._pool.send(handle, self._without_banned(shard))

    def _shard(self, handle: Handle, fair_share: int, others_loading: bool) -> list[Ticketed]:
        """Take enough that the batch never drains, but toward the end no more than a fair share of what is left."""
        if handle.suspect and handle.held:
            return []
        handle.suspect = False
        if self._queue.suspects and not handle.held:
            handle.suspect = True
            return self._queue.suspects.popleft()
        enough = min(max(2 * handle.max_batch, 3 * handle.last_finished), MOST_HELD)
        share = max(fair_share, handle.max_batch // 2) if others_loading else fair_share
        return self._queue.take(min(enough, share) - len(handle.held))

    def _accept(self, handle: Handle, delivery: Delivery) -> None:
        # A replica that is only grading is not stuck: the grader has a time limit of its own.
        if handle.node is None or delivery.decoded > handle.decoded or (delivery.max_batch and not delivery.decoding):
            handle.progressed = monotonic()
        if delivery.max_batch and not handle.max_batch:
            self._load_failures = 0
        self._progress.decoded += delivery.decoded - handle.decoded
        handle.node, handle.max_batch, handle.decoded = delivery.node, delivery.max_batch, delivery.decoded
        handle.last_finished = len(delivery.tickets)
        if delivery.tickets:
            handle.progressed, self._proven = monotonic(), True
            self._record(unpack(delivery.rows, self._pool.setup.schema), unpack(delivery.traces, TRACES))
        for ticket in delivery.tickets:
            del handle.held[ticket]
        if delivery.fault:
            self._lose(handle, delivery.fault, raised=True)

    def _lose(self, handle: Handle, cause: str, *, raised: bool = False) -> None:
        method = self._pool.kill(handle)
        with_node = handle.node is not None and not self._pool.is_alive(handle.node)
        cause = "its node is gone" if with_node else cause
        if not handle.max_batch:
            self._fail_to_load(handle, cause, raised and not with_node)
            return
        self._progress.note(f"lost a replica with {len(handle.held)} units, which will run again: {cause}")
        if method and is_plugin(method):
            self._crashes[method] += 1
            if self._crashes[method] > 1:  # once may be chance
                self._ban(method, f"{method} crashed its replica twice", handle)
                return
        for work in self._queue.lose(list(handle.held.items()), with_node=with_node):
            self._fail([work], f"this unit killed every replica that it ran on: {cause}")
            if not work.retry:
                self._poisoned += 1
            if self._poisoned >= POISONED and not self._proven and self._queue:
                raise ActsError(f"{self._pool.setup.spec.id} fails on every unit: {cause}")

    def _fail_to_load(self, handle: Handle, cause: str, raised: bool) -> None:
        # Replicas that were started together count once, since one lost node can take them all.
        self._load_failures = max(self._load_failures, handle.failed_loads + 1)
        hopeless = self._load_failures >= LOAD_FAILURES
        # An error would come again, unless it is that node's own. A death may be a pre-emption.
        if (raised or hopeless) and not any(other.max_batch for other in self._pool.handles):
            raise ActsError(f"cannot load {self._pool.setup.spec.id}: {cause}")
        self._progress.note(f"a replica failed to load: {cause}")
        if hopeless:
            self._most = len(self._pool.handles)

    def _watch(self) -> None:
        timeouts, gap = self._timeouts, monotonic() - self._watched
        if gap > STALL_S:  # that silence was the driver's own
            for handle in self._pool.handles:
                handle.progressed = min(handle.progressed + gap, monotonic())
        self._watched += gap
        self._watch_for_nodes()
        for handle in list(self._pool.handles):
            now = monotonic()
            quiet = now - handle.progressed
            if handle.node and not handle.max_batch and quiet >= timeouts.load:
                self._lose(handle, f"it took over {timeouts.load:g} s (timeouts.load)", raised=True)
            elif handle.held and min(quiet, 4 * (now - handle.inspected)) >= min(timeouts.method, timeouts.engine):
                handle.inspected = now
                method, seconds = self._pool.running_method(handle)
                if method and seconds >= timeouts.method:
                    self._pool.kill(handle)
                    why = f"{method} ran for {timeouts.method:g} s (timeouts.method) without yielding"
                    self._ban(method, why, handle)
                elif not method and quiet >= timeouts.engine:
                    self._lose(handle, f"no token for {timeouts.engine:g} s (timeouts.engine)")

    def _watch_for_nodes(self) -> None:
        pool, limit = self._pool, self._timeouts.resources
        if not pool.handles or any(handle.node for handle in pool.handles):
            self._starved_since, self._told_waiting = None, False
            return
        self._starved_since = self._starved_since or monotonic()
        waited, gpus = monotonic() - self._starved_since, pool.setup.spec.gpus
        count, kind = (gpus, "GPU") if gpus else (pool.allotment.cpus, "CPU")
        room = f"a node with {count:g} free {kind}s" if count > 1 else f"a node with {count:g} free {kind}"
        if limit and waited >= limit:
            raise ActsError(f"waited {limit:g} s (timeouts.resources) for {room}; `ray status` may say why")
        if waited >= START_S and not self._told_waiting:
            self._told_waiting = True
            self._progress.note(f"waiting for resources: {room}. `ray status` shows what the cluster is doing")

    def _ban(self, method: str, why: str, handle: Handle) -> None:
        if method not in self._banned:
            self._progress.note(f"{why}; restarting the replica and going on without it")
        self._banned[method] = why
        self._queue.put_back(list(handle.held.items()))

    def _without_banned(self, shard: list[Ticketed]) -> list[Ticketed]:
        for method, why in self._banned.items():
            refused, kept = [], []
            for ticket, work in shard:
                banned = tuple(index for index in work.configs if work.prefix.configs[index].method == method)
                if banned:
                    refused.append(work._replace(configs=banned))
                if rest := tuple(index for index in work.configs if index not in banned):
                    kept.append((ticket, work._replace(configs=rest)))
            self._fail(refused, why)
            shard = kept
        return shard

    def _fail(self, units: Sequence[Any], error: str) -> None:
        setup = self._pool.setup
        rows = [row for work in units for row in setup.failed_rows(work, error)]
        self._record(to_table(rows, setup.schema), TRACES.empty_table())

    def _record(self, rows: pa.Table, traces: pa.Table) -> None:
        self._sink.add(rows, traces)
        self._progress.count(rows, traces)

    def _report(self) -> None:
        handles = self._pool.handles
        ready = sum(handle.max_batch > 0 for handle in handles)
        pending = sum(handle.node is None and monotonic() - handle.progressed > START_S for handle in handles)
        self._progress.show(ready, len(handles) - ready - pending, pending)

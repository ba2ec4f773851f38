"""One model's part of a stage: its queue, its replicas, and the units that pass between them."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from time import monotonic
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from acts_analysis.io.schemas import SAMPLES, TRACES
from acts_analysis.io.usage import ModelUsage
from acts_ray.decoding.tree import compact
from acts_ray.results.meter import HOUR
from acts_ray.results.rows import to_table
from acts_ray.runtime.allotment import Allotment
from acts_ray.runtime.assignment import Assignment, Sink
from acts_ray.runtime.messages import Delivery, Order, unpack
from acts_ray.runtime.pace import Pace, Slowdown
from acts_ray.runtime.pool import Handle, Pool
from acts_ray.runtime.queue import Ticketed
from acts_ray.support.progress import Progress, note

MOST_HELD = 8192
_OF_TRACES = ("decoded_tokens", "submitted_tokens", "cached_tokens")


class Workload:
    def __init__(
        self,
        assignment: Assignment,
        allotment: Allotment,
        usage: ModelUsage,
        pool: Pool,
        sink: Sink,
        progress: Progress,
    ) -> None:
        self.model, self.setup, self.queue = assignment.model, assignment.setup, assignment.queue
        self.then, self.allotment, self.usage = assignment.then, allotment, usage
        self.stays = assignment.stays
        self._dropped, self._retries = assignment.dropped, assignment.retries
        self.handles: list[Handle] = []
        self.pace, self._slowdown = Pace(), Slowdown()
        self.counts: Counter[str] = Counter()  # in this stage: rows, tokens of its traces, lost replicas
        self.banned: dict[str, str] = {}  # method -> why
        self.load_failures = 0  # in a row
        self._pool, self._sink, self._progress = pool, sink, progress

    @property
    def unfinished(self) -> int:
        return len(self.queue) + sum(len(handle.held) for handle in self.handles)

    @property
    def movable(self) -> int:
        """The units that a new replica could take."""
        return len(self.queue) + sum(handle.occupancy.waiting for handle in self.staying)

    @property
    def staying(self) -> list[Handle]:
        return [handle for handle in self.handles if not handle.leaving]

    def grow(self, job: str) -> None:
        title, cpus = f"{job}: {self.model.name}", self.allotment.cpus
        self.handles.append(self._pool.start(self.setup, title=title, cpus=cpus, failed_loads=self.load_failures))

    def take_over(self, earlier: "Workload") -> None:
        """Go on with the replicas that an earlier stage has kept, if they are what this one would start."""
        if earlier.model is self.model and earlier.setup == self.setup:
            self.handles, earlier.handles = earlier.handles, []

    def remove(self, handle: Handle) -> None:
        """Close a replica's account. The caller ends it, and sees to the units that it held."""
        self.charge(handle)
        self.usage.wasted_tokens += handle.unsaved
        self.handles.remove(handle)

    def release(self, handles: Sequence[Handle]) -> None:
        """End replicas that hold no units."""
        for handle in handles:
            self.remove(handle)
        self._pool.release(handles)

    def charge(self, handle: Handle) -> None:
        if not handle.node:
            return
        now = monotonic()
        seconds, handle.charged = now - handle.charged, now
        hours, gpus, usage = seconds / HOUR, self.setup.spec.gpus, self.usage
        usage.replica_hours += hours
        usage.gpu_hours += hours * gpus
        if not handle.max_batch:
            usage.loading_replica_hours += hours
            usage.loading_gpu_hours += hours * gpus
        elif handle.held:
            self.pace.add(seconds=seconds)

    def watch_rate(self) -> None:
        loaded = [handle for handle in self.handles if handle.max_batch]
        fed = len(loaded) if all(handle.occupancy.waiting for handle in loaded) else 0
        if warning := self._slowdown.update(tokens=self.usage.decoded_tokens, fed=fed):
            note(f"warning: {self.model.name}: {warning}")

    def dispatch(self) -> None:
        """Give each replica that has answered its next order."""
        if not (ready := [handle for handle in self.handles if handle.call is None]):
            return
        placed = [handle for handle in self.staying if handle.node]
        share = ceil(self.unfinished / max(1, len(placed)))
        is_loading = any(not handle.max_batch for handle in placed)
        has_room = any(each.max_batch and len(each.held) < share and not each.occupancy.waiting for each in placed)
        for handle in ready:
            order = Order(leave=handle.leaving)
            if handle.max_batch and not handle.leaving:
                own = max(share, handle.max_batch // 2) if is_loading else share
                spare = min(handle.occupancy.waiting, len(handle.held) - own) if has_room and not self.queue else 0
                order = Order(units=self._without_banned(self._shard(handle, own)), recall=max(0, spare))
                if len(dropped := self._dropped()) > handle.dropped:
                    order, handle.dropped = order._replace(dropped=dropped), len(dropped)
            if order.units and not handle.held:  # an empty call must not restart the clock of a model that is loading
                handle.progressed = monotonic()
            handle.held.update(order.units)
            handle.occupancy = handle.occupancy._replace(waiting=handle.occupancy.waiting + len(order.units))
            self._pool.send(handle, order)

    def accept(self, handle: Handle, delivery: Delivery) -> None:
        if is_first := handle.node is None:  # it has held its GPUs since its process started
            handle.node, handle.charged = delivery.node, max(handle.charged, monotonic() - delivery.age)
        self.charge(handle)
        # A replica that is only grading is not stuck: the grader has a time limit of its own.
        is_grading = delivery.max_batch and not delivery.decoding
        if is_first or delivery.decoded > handle.decoded or delivery.finished or is_grading:
            handle.progressed = monotonic()
        if delivery.max_batch and not handle.max_batch:
            self.load_failures = 0
            self.usage.loads += 1
        tokens, saved = delivery.decoded - handle.decoded, self.counts["decoded_tokens"]
        self._progress.decoded += tokens
        self.usage.decoded_tokens += tokens
        self.pace.add(tokens=tokens, finished=len(delivery.finished))
        if delivery.rows or delivery.traces:
            rows, traces = unpack(delivery.rows, self.setup.schema), unpack(delivery.traces, TRACES)
            if self._retries and rows["error"].null_count < len(rows):
                rows = self._retry([(ticket, handle.held[ticket]) for ticket in delivery.finished], rows, traces)
            self._record(rows, traces)
        handle.unsaved += tokens - (self.counts["decoded_tokens"] - saved)
        if self.setup.schema is not SAMPLES:  # such work stores no traces
            handle.unsaved = delivery.occupancy.tokens
        handle.max_batch, handle.decoded = delivery.max_batch, delivery.decoded
        handle.occupancy, handle.last_finished = delivery.occupancy, len(delivery.finished)
        for ticket, segments in delivery.grown:
            work = handle.held[ticket]
            handle.held[ticket] = work._replace(stored=[*work.stored, *segments])
        for ticket in delivery.finished:
            del handle.held[ticket]
        self.counts["units"] += len(delivery.finished)
        self.queue.put_back([(ticket, handle.held.pop(ticket)) for ticket in delivery.returned])
        handle.deliveries = delivery.number

    def fail(self, units: Sequence[Any], error: str) -> None:
        rows = [row for work in units for row in self.setup.failed_rows(work, error)]
        self._record(to_table(rows, self.setup.schema), TRACES.empty_table())

    def _retry(self, finished: Sequence[Ticketed], rows: pa.Table, traces: pa.Table) -> pa.Table:
        """Queue the samples again that have failed for the first time, and give the other rows."""
        failed = set(rows.filter(rows["error"].is_valid())["sample_id"].to_pylist())
        again: list[str] = []
        for ticket, work in (each for each in finished if not each[1].retry):
            ids = {index: work.sample_id(work.prefix.configs[index]) for index in work.configs}
            if configs := tuple(index for index in work.configs if ids[index] in failed):
                new = traces.filter(pc.equal(traces["unit_id"], work.id)).to_pylist()
                stored = [*work.stored, *(compact(each, with_reply=not self.model.capabilities.tokens) for each in new)]
                self.queue.put_back([(ticket, work._replace(configs=configs, stored=stored, retry=True))])
                again += map(ids.__getitem__, configs)
        return rows.filter(pc.invert(pc.is_in(rows["sample_id"], pa.array(again, pa.string()))))

    def _shard(self, handle: Handle, share: int) -> list[Ticketed]:
        """Take enough that the batch never drains, but toward the end no more than its share of what is left."""
        if handle.suspect and handle.held:
            return []
        handle.suspect = False
        if self.queue.suspects and not handle.held:
            handle.suspect = True
            return self.queue.suspects.popleft()
        enough = min(max(2 * handle.max_batch, 3 * handle.last_finished), MOST_HELD)
        return self.queue.take(min(enough, share) - len(handle.held))

    def _without_banned(self, shard: list[Ticketed]) -> list[Ticketed]:
        for method, why in self.banned.items():
            refused, kept = [], []
            for ticket, work in shard:
                banned = tuple(index for index in work.configs if work.prefix.configs[index].method == method)
                if banned:
                    refused.append(work._replace(configs=banned))
                if rest := tuple(index for index in work.configs if index not in banned):
                    kept.append((ticket, work._replace(configs=rest)))
            self.fail(refused, why)
            shard = kept
        return shard

    def _record(self, rows: pa.Table, traces: pa.Table) -> None:
        self._sink.add(rows, traces)
        failed = len(rows) - rows["error"].null_count
        tokens = {name: _sum(traces[name]) for name in _OF_TRACES}
        self.counts.update(done=len(rows) - failed, failed=failed, **tokens)
        sampled = _sum(rows["sampled_tokens"]) if self.setup.schema is SAMPLES and not self.model.pools else 0
        self._progress.count(done=len(rows), failed=failed, saved=sampled - tokens["decoded_tokens"])


def _sum(column: pa.ChunkedArray) -> int:
    return pc.sum(column).as_py() or 0

"""Runs all of a stage's models at once, on the replicas that there is room for: resize, dispatch, collect, watch."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from acts_analysis.support.labels import counted
from acts_ray.job.schema import Timeouts
from acts_ray.results.meter import LimitReached, Meter
from acts_ray.runtime import allocation
from acts_ray.runtime.allotment import Room
from acts_ray.runtime.assignment import Sink
from acts_ray.runtime.pace import Countdown
from acts_ray.runtime.pool import START_S, Handle, Pool
from acts_ray.runtime.supervisor import Supervisor
from acts_ray.runtime.workload import Workload
from acts_ray.support.errors import ActsError
from acts_ray.support.progress import Progress, note

REVIEW_S = 0.2  # between looks at the whole, which take time in proportion to the replicas
NOTICES_S = 1.0  # between looks for drain notices
STALL_S = 5  # a round of the loop that takes longer was held up, as by storage
INTERRUPT_S = 0.75  # for replicas to hand over: `ray job stop` allows three seconds, and the last commit comes after


class ModelsFailed(ActsError):
    """Some models could not go on. The others have done their work."""


class Scheduler:
    def __init__(
        self,
        workloads: Sequence[Workload],
        *,
        job: str,
        pool: Pool,
        room: Room,
        timeouts: Timeouts,
        meter: Meter,
        sink: Sink,
        progress: Progress,
        export: Callable[[Sequence[Workload]], None],
    ) -> None:
        self._all, self._job, self._pool, self._room, self._timeouts = workloads, job, pool, room, timeouts
        self._meter, self._sink, self._progress, self._export = meter, sink, progress, export
        self._supervisors = {each: Supervisor(each, pool, timeouts) for each in workloads}
        self._active = list(workloads)
        self._countdown = Countdown()
        self._reviewed = self._noticed = monotonic()
        self._starved_since: float | None = None  # since when no replica has had a node
        self._told_waiting = False
        self.kept: Workload | None = None  # the one whose replicas are left loaded for the next stage

    def run(self) -> None:
        """A model that cannot go on does not stop the others. Its fault is raised when they are done."""
        try:
            self._review()
            while self._active:
                self._exchange()
                self._sink.commit_if_due()
                if monotonic() - self._reviewed >= REVIEW_S or not all(each.unfinished for each in self._active):
                    self._review()
        except LimitReached as limit:
            self._hand_over(limit.seconds / 2)
            raise
        except KeyboardInterrupt:
            self._hand_over(INTERRUPT_S)
            raise
        finally:
            ending = (each for each in self._all if each is not self.kept)
            self._release([(each, handle) for each in ending for handle in each.handles], hurry=True)
            self._account()
        if failures := [each.failure for each in self._supervisors.values() if each.failure]:
            raise ModelsFailed("\n".join(failures))

    def _exchange(self, *, stopping: bool = False) -> None:
        for each in self._active:
            each.dispatch()
        owners = {handle: each for each in self._active for handle in each.handles}
        for handle, reply in self._pool.collect(list(owners)) if owners else ():
            workload = owners[handle]
            # An interrupt can drop a delivery. To store the next would leave a gap in a trace.
            if isinstance(reply, str) or reply.number != handle.deliveries + 1:
                if stopping:
                    self._release([(workload, handle)], hurry=True)
                else:
                    self._supervisors[workload].lose(handle, reply if isinstance(reply, str) else "it lost a reply")
                continue
            workload.accept(handle, reply)
            if reply.has_left:
                if reply.halt:
                    self._supervisors[workload].failure = f"{workload.model.name}: {reply.halt}"
                self._release([(workload, handle)], hurry=stopping)
            elif reply.fault and not stopping:
                self._supervisors[workload].lose(handle, reply.fault, raised=True)

    def _review(self) -> None:
        self._watch()
        for each in list(self._active):
            if failure := self._supervisors[each].failure:
                if len(self._active) > 1:
                    note(f"{failure}. The other models go on")
            elif each.then and not each.unfinished:
                each.queue, each.then = each.then(), None
            if failure or not each.unfinished:
                self._active.remove(each)
                keeps = each.stays and not failure and not self._active
                self._release([(each, one) for one in each.handles if not keeps or one.leaving or not one.max_batch])
                self.kept = each if keeps else None
        spare = partial(allocation.to_release, room=self._room, is_last=len(self._active) == 1)
        self._release([(each, handle) for each in self._active for handle in spare(each)])
        self._account()
        # Finished models count too, since they show the pace of those that have not begun.
        work = allocation.work_left([each for each in self._all if not self._supervisors[each].failure])
        if self._active:
            self._meter.check(gpus=self._gpus())
        for each in allocation.to_load(self._active, work, self._room):
            self._meter.check(gpus=self._gpus() + each.setup.spec.gpus)
            each.grow(self._job)
        states = Counter(handle.state for each in self._active for handle in each.handles)
        self._progress.show(states, self._countdown.update(allocation.seconds_left(work)))

    def _gpus(self) -> float:
        return sum(each.setup.spec.gpus * len(each.handles) for each in self._active)

    def _account(self) -> None:
        for each in self._all:
            for handle in each.handles:
                each.charge(handle)
            self._meter.unsaved[each.model.identity] = sum(handle.unsaved for handle in each.handles)
        self._export(self._all)

    def _release(self, replicas: Sequence[tuple[Workload, Handle]], *, hurry: bool = False) -> None:
        for workload, handle in replicas:
            workload.remove(handle)
            workload.queue.put_back(list(handle.held.items()))
        self._pool.release([handle for _, handle in replicas], hurry=hurry)

    def _dismiss(self, replicas: Sequence[tuple[Workload, Handle]], *, hurry: bool = False) -> None:
        """Have replicas hand over what they have decoded, and end."""
        for _, handle in replicas:
            handle.leaving = True
        self._release([(workload, handle) for workload, handle in replicas if not handle.max_batch], hurry=hurry)

    def _hand_over(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        self._dismiss([(each, handle) for each in self._active for handle in each.handles], hurry=True)
        while any(each.handles for each in self._active) and monotonic() < deadline:
            self._exchange(stopping=True)

    def _watch(self) -> None:
        now = monotonic()
        gap, self._reviewed = now - self._reviewed, now
        for each in self._active:
            each.watch_rate()
            for handle in list(each.handles):
                if gap > STALL_S:  # that silence was the driver's own
                    handle.progressed = min(handle.progressed + gap, now)
                self._supervisors[each].watch(handle)
        if now - self._noticed >= NOTICES_S:
            self._noticed = now
            self._heed_notices()
        self._watch_for_nodes()

    def _heed_notices(self) -> None:
        draining = self._pool.draining_nodes()
        replicas = [(each, handle) for each in self._active for handle in each.staying if handle.node in draining]
        for workload, handle in replicas:
            units = counted(len(handle.held), "unit")
            note(f"{workload.model.name}: a replica's node has notice to leave, so it hands over its {units}")
            workload.counts["drained_replicas"] += 1
        self._dismiss(replicas)

    def _watch_for_nodes(self) -> None:
        waiting, limit = [each for each in self._active if each.handles], self._timeouts.resources
        if not waiting or any(handle.node for each in waiting for handle in each.handles):
            self._starved_since, self._told_waiting = None, False
            return
        self._starved_since = self._starved_since or monotonic()
        waited, gpus = monotonic() - self._starved_since, waiting[0].setup.spec.gpus
        count, kind = (gpus, "GPU") if gpus else (waiting[0].allotment.cpus, "CPU")
        room = f"a node with {count:g} free {kind}s" if count > 1 else f"a node with {count:g} free {kind}"
        if limit and waited >= limit:
            raise ActsError(f"waited {limit:g} s (timeouts.resources) for {room}; `ray status` may say why")
        if waited >= START_S and not self._told_waiting:
            self._told_waiting = True
            note(f"waiting for resources: {room}. `ray status` shows what the cluster is doing")

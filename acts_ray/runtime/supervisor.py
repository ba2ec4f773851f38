"""What becomes of a model's replicas that die, raise, hang or lose their node, and of the units that they held."""

from collections import Counter
from dataclasses import replace
from time import monotonic

from acts_analysis.support.labels import counted
from acts_ray.job.schema import Timeouts
from acts_ray.runtime.pool import Handle, Pool
from acts_ray.runtime.workload import Workload
from acts_ray.support.plugins import is_plugin
from acts_ray.support.progress import note

LOAD_FAILURES = 3  # in a row, before the model counts as unloadable
POISONED = 3  # units, before an engine that has finished none counts as broken


class Supervisor:
    def __init__(self, workload: Workload, pool: Pool, timeouts: Timeouts) -> None:
        self.failure: str | None = None  # why the model cannot go on
        self._workload, self._pool, self._timeouts = workload, pool, timeouts
        self._crashes: Counter[str] = Counter()
        self._poisoned = 0

    def watch(self, handle: Handle) -> None:
        timeouts, now = self._timeouts, monotonic()
        quiet = now - handle.progressed
        if handle.node and not handle.max_batch and quiet >= timeouts.load:
            self.lose(handle, f"it took over {timeouts.load:g} s (timeouts.load)", raised=True)
        elif handle.held and min(quiet, 4 * (now - handle.inspected)) >= min(timeouts.method, timeouts.engine):
            handle.inspected = now
            method, seconds = self._pool.running_method(handle)
            if method and seconds >= timeouts.method:
                self._kill(handle)
                self._ban(method, f"{method} ran for {timeouts.method:g} s (timeouts.method) without yielding", handle)
            # A served model's engine keeps this time itself, since its server's silence is no unit's fault.
            elif not method and quiet >= timeouts.engine and not handle.setup.spec.server:
                self.lose(handle, f"no token for {timeouts.engine:g} s (timeouts.engine)")

    def lose(self, handle: Handle, cause: str, *, raised: bool = False) -> None:
        workload, method = self._workload, self._kill(handle)
        with_node = handle.leaving or (handle.node is not None and not self._pool.is_alive(handle.node))
        cause = "its node is gone" if with_node else cause
        if not handle.max_batch:
            self._fail_to_load(handle, cause, raised and not with_node)
            return
        units, tokens = counted(len(handle.held), "unit"), counted(handle.unsaved, "token")
        note(f"{workload.model.name}: lost a replica with {units}, and {tokens} not yet stored: {cause}")
        if method and is_plugin(method):
            self._crashes[method] += 1
            if self._crashes[method] > 1:  # once may be chance
                self._ban(method, f"{method} crashed its replica twice", handle)
                return
        for work in workload.queue.lose(list(handle.held.items()), with_node=with_node):
            workload.fail([work], f"this unit killed every replica that it ran on: {cause}")
            if not work.retry:
                self._poisoned += 1
            if self._poisoned >= POISONED and not workload.counts["units"] and workload.queue:
                self.failure = f"{workload.model.name} fails on every unit: {cause}"

    def _kill(self, handle: Handle) -> str | None:
        self._workload.remove(handle)
        self._workload.counts["lost_replicas"] += 1
        return self._pool.kill(handle)

    def _fail_to_load(self, handle: Handle, cause: str, raised: bool) -> None:
        workload = self._workload
        # Replicas that were started together count once, since one lost node can take them all.
        workload.load_failures = max(workload.load_failures, handle.failed_loads + 1)
        hopeless = workload.load_failures >= LOAD_FAILURES
        # An error would come again, unless it is that node's own. A death may be a pre-emption.
        if (raised or hopeless) and not any(other.max_batch for other in workload.handles):
            self.failure = f"cannot load {workload.model.name}: {cause}"
            return
        note(f"{workload.model.name}: a replica failed to load: {cause}")
        if hopeless:
            workload.allotment = replace(workload.allotment, max=len(workload.handles))

    def _ban(self, method: str, why: str, handle: Handle) -> None:
        if method not in self._workload.banned:
            note(f"{why}; restarting the replica and going on without it")
        self._workload.banned[method] = why
        self._workload.queue.put_back(list(handle.held.items()))

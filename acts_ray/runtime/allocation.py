"""Decides which model gets the next free GPU, and forecasts when all will be done.

A replica keeps its model until that has no work to give it, so no load is repeated to even things out. It also needs
nothing further once it runs, so every wait for a GPU ends.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from acts_ray.results.meter import HOUR
from acts_ray.runtime.allotment import Room
from acts_ray.runtime.pool import Handle
from acts_ray.runtime.workload import Workload

UNITS_PER_REPLICA = 8  # fewer are not worth loading a model for
LOADS_AHEAD = 2  # nor is work that would be over before so many loads were
LEAST_LOAD_S = 3.0  # about what a process takes to start

Work = Mapping[Workload, float]  # in seconds of one replica


def work_left(workloads: Sequence[Workload]) -> Work:
    """A model that has not shown its pace is taken to be like the others. This is empty until one has."""
    costs = {each: each.pace.cost([handle.occupancy for handle in each.handles]) for each in workloads}
    if not (known := [cost[1] for cost in costs.values() if cost]):
        return {}
    work = {}
    for each, cost in costs.items():
        running = sum(handle.occupancy.running for handle in each.handles) if cost else 0
        rest, whole = cost or (0.0, fmean(known))
        work[each] = rest + max(0, each.unfinished - running) * whole
    return work


def to_load(workloads: Sequence[Workload], work: Work, room: Room) -> Iterator[Workload]:
    """Give the model that would finish last, for as long as there is room. The caller starts each one's replica."""

    def urgency(each: Workload) -> tuple[bool, float, float]:
        # Large replicas are placed first, before small ones have scattered over the nodes.
        count, left = len(each.staying), work.get(each, each.unfinished)
        return (False, left / count, 0.0) if count else (True, each.setup.spec.gpus, left)

    while True:
        taken = [each.setup.spec.gpus for each in workloads for _ in each.staying]
        fitting = [each for each in workloads if room.fits([*taken, each.setup.spec.gpus])]
        is_short = len(taken) < room.min
        if not (wanting := [each for each in fitting if _wants_another(each, work.get(each), is_short)]):
            return
        yield max(wanting, key=urgency)


def to_release(workload: Workload, room: Room, *, is_last: bool) -> list[Handle]:
    handles = workload.staying
    if not workload.movable:
        if workload.stays and is_last:
            return [handle for handle in handles if not handle.max_batch]
        return [handle for handle in handles if not handle.held and not workload.then]
    # A pending actor makes the autoscaler buy a node.
    surplus = len(handles) - max(room.min, -(-workload.unfinished // UNITS_PER_REPLICA))
    return [handle for handle in handles if handle.node is None][-surplus:] if surplus > 0 else []


def seconds_left(work: Work) -> float | None:
    """Give the time that the replicas which have a node would take. A model's last units cannot be spread."""
    sizes = {each: each.setup.spec.gpus or 1 for each in work}
    placed = {each: sum(handle.node is not None for handle in each.staying) for each in work}
    if not any(placed.values()):
        return None
    loading = fmean([_load_seconds(each) for each in work if each.usage.loads] or [0.0])
    ahead = {each: left + loading * (not each.handles) for each, left in work.items() if left}
    pooled = sum(left * sizes[each] for each, left in ahead.items()) / sum(placed[each] * sizes[each] for each in work)
    return max([pooled, *(work[each] / placed[each] for each in work if placed[each] and not each.movable)])


def _wants_another(workload: Workload, work: float | None, is_short: bool) -> bool:
    handles, movable = workload.staying, workload.movable
    if not movable or len(handles) >= min(workload.allotment.max, workload.unfinished):
        return False
    if not handles or is_short:
        return True
    unloaded = sum(not handle.max_batch for handle in handles)
    is_enough = min(movable / max(1, unloaded), workload.unfinished / len(handles)) > UNITS_PER_REPLICA
    return is_enough and (work is None or work / len(handles) > LOADS_AHEAD * _load_seconds(workload))


def _load_seconds(workload: Workload) -> float:
    return max(LEAST_LOAD_S, HOUR * workload.usage.loading_replica_hours / max(1, workload.usage.loads))

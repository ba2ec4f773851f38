"""The replicas of one model, as the driver sees them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
from uuid import uuid4

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from acts_ray.errors import describe
from acts_ray.runtime import marker
from acts_ray.runtime.cluster import Allotment
from acts_ray.runtime.replica import Delivery, Replica
from acts_ray.runtime.worker import Setup

POLL_S = 0.25  # the longest that a call waits for results, in a small pool
POLLS_A_SECOND = 200  # in a large one, over all its replicas
CLOSE_S = 2.0  # for a replica to tidy up before it is killed

_Actor = ray.remote(Replica)
_read_marker = ray.remote(num_cpus=0, max_retries=0)(marker.read)


@dataclass(eq=False)
class Handle:
    name: str
    actor: Any
    attempt: int  # loads that had failed in a row when it was started
    call: Any = None  # the one exchange that is under way
    node: str | None = None  # None while Ray has found no room for it
    max_batch: int = 0  # 0 until its model has loaded
    held: dict[int, Any] = field(default_factory=dict)
    suspect: bool = False  # it holds units that may kill it, and nothing else
    decoded: int = 0
    last_finished: int = 0
    progressed: float = field(default_factory=monotonic)
    inspected: float = 0.0


class Pool:
    def __init__(self, setup: Setup, allotment: Allotment) -> None:
        self.setup, self.allotment = setup, allotment
        self.handles: list[Handle] = []

    def grow(self, attempt: int) -> None:
        """An actor that does not fit stays pending, which is what makes Ray's autoscaler add a node."""
        name = uuid4().hex
        actor = _Actor.options(num_cpus=self.allotment.cpus, num_gpus=self.setup.spec.gpus).remote(name, self.setup)
        self.handles.append(Handle(name, actor, attempt))

    def send(self, handle: Handle, shard: Sequence[tuple[int, Any]]) -> None:
        if shard and not handle.held:  # an empty call must not restart the clock of a model that is loading
            handle.progressed = monotonic()
        handle.held.update(shard)
        handle.call = handle.actor.exchange.remote(shard, max(POLL_S, len(self.handles) / POLLS_A_SECOND))

    def collect(self) -> Iterator[tuple[Handle, Delivery | str]]:
        """Wait briefly, then give each reply, or the reason why a replica is gone."""
        calls = {handle.call: handle for handle in self.handles}
        if not ray.wait(list(calls), timeout=2 * POLL_S)[0]:
            return
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            handle = calls[call]
            handle.call = None
            try:
                delivery: Delivery = ray.get(call)
            except RayError as error:
                cause = getattr(error, "cause", None)
                yield handle, describe(cause) if isinstance(cause, Exception) else f"{describe(error):.400}"
            else:
                yield handle, delivery

    def running_method(self, handle: Handle, *, remove: bool = False) -> tuple[str | None, float]:
        """The method that a replica is or was in, and for how many seconds. It need not answer, or be alive."""
        if handle.node:
            on_its_node = NodeAffinitySchedulingStrategy(handle.node, soft=False)
            with suppress(RayError):  # the node itself may be gone
                call = _read_marker.options(scheduling_strategy=on_its_node).remote(handle.name, remove)
                tag, seconds = ray.get(call, timeout=30)
                return (self.setup.methods[tag] if tag >= 0 else None), seconds
        return None, 0.0

    def kill(self, handle: Handle) -> str | None:
        """Returns the method that it was in."""
        self.handles.remove(handle)
        ray.kill(handle.actor)
        return self.running_method(handle, remove=True)[0]

    def release(self, handles: Sequence[Handle], *, patience: float = CLOSE_S) -> None:
        if closing := [handle.actor.close.remote() for handle in handles if handle.node]:
            ray.wait(closing, num_returns=len(closing), timeout=patience)
        for handle in list(handles):
            self.handles.remove(handle)
            ray.kill(handle.actor)

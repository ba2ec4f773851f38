"""A pool whose replicas are Ray actors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from acts_ray.decoding.decoder import IDLE
from acts_ray.runtime import watchdog
from acts_ray.runtime.pool import POLL_S, Handle, Pool
from acts_ray.runtime.queue import Ticketed
from acts_ray.runtime.replica import Delivery, Replica
from acts_ray.runtime.worker import Setup
from acts_ray.support.errors import describe

POLLS_A_SECOND = 200  # in a large pool, over all its replicas
CLOSE_S = 2.0  # for a replica to tidy up before it is killed


class RayReplica(Replica):
    def __init__(self, name: str, setup: Setup, user_code: Mapping[str, bytes]) -> None:
        super().__init__(name, setup, user_code, ray.get_runtime_context().get_node_id())


_Actor = ray.remote(RayReplica)
_read_activity = ray.remote(num_cpus=0, max_retries=0)(watchdog.read)


class RayPool(Pool):
    def collect(self) -> Iterator[tuple[Handle, Delivery | str]]:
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

    def kill(self, handle: Handle) -> str | None:
        self.handles.remove(handle)
        ray.kill(handle.replica)
        return self.running_method(handle, remove=True)[0]

    def release(self, handles: Sequence[Handle], *, hurry: bool = False) -> None:
        if closing := [handle.replica.close.remote() for handle in handles if handle.node]:
            ray.wait(closing, num_returns=len(closing), timeout=POLL_S if hurry else CLOSE_S)
        for handle in list(handles):
            self.handles.remove(handle)
            ray.kill(handle.replica)

    def is_alive(self, node: str) -> bool:
        return any(each["NodeID"] == node and each["Alive"] for each in ray.nodes())

    def _start(self, name: str) -> Any:
        """An actor that does not fit stays pending, which is what makes Ray's autoscaler add a node."""
        actor = _Actor.options(num_cpus=self.allotment.cpus, num_gpus=self.setup.spec.gpus)
        return actor.remote(name, self.setup, self.user_code)

    def _exchange(self, handle: Handle, shard: Sequence[Ticketed]) -> Any:
        return handle.replica.exchange.remote(shard, max(POLL_S, len(self.handles) / POLLS_A_SECOND))

    def _activity(self, handle: Handle, remove: bool) -> tuple[int, float]:
        if handle.node:
            on_its_node = NodeAffinitySchedulingStrategy(handle.node, soft=False)
            with suppress(RayError):  # the node itself may be gone
                call = _read_activity.options(scheduling_strategy=on_its_node).remote(handle.name, remove)
                return ray.get(call, timeout=30)
        return IDLE, 0.0

"""A pool whose replicas are Ray actors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray._private.state import state as cluster_state
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from acts_ray.decoding.decoder import IDLE
from acts_ray.runtime import watchdog
from acts_ray.runtime.connection import cause_of, unhindered
from acts_ray.runtime.messages import Delivery, Order
from acts_ray.runtime.pool import POLL_S, Handle, Pool
from acts_ray.runtime.replica import Replica
from acts_ray.runtime.worker import Setup

POLLS_A_SECOND = 200  # in a large pool, over all its replicas
CLOSE_S = 2.0  # for a replica to tidy up before it is killed


class RayReplica(Replica):
    _title = "replica"  # Ray asks for it even if the arguments could not be unpickled

    def __init__(self, name: str, setup: Setup, user_code: Mapping[str, bytes], title: str) -> None:
        self._title = title
        super().__init__(name, setup, user_code, ray.get_runtime_context().get_node_id())

    def __repr__(self) -> str:
        """Ray's dashboard and logs show this."""
        return self._title


_Actor = ray.remote(RayReplica)
_read_activity = ray.remote(num_cpus=0, max_retries=0)(watchdog.read)


class RayPool(Pool):
    _size = 1  # at the last look

    def send(self, handle: Handle, order: Order) -> None:
        handle.call = handle.replica.exchange.remote(order, max(POLL_S, self._size / POLLS_A_SECOND))

    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        calls, self._size = {handle.call: handle for handle in handles}, len(handles)
        if not ray.wait(list(calls), timeout=2 * POLL_S)[0]:
            return
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            handle = calls[call]
            handle.call = None
            try:
                delivery: Delivery = ray.get(call)
            except RayError as error:
                yield handle, cause_of(error)
            else:
                yield handle, delivery

    def kill(self, handle: Handle) -> str | None:
        ray.kill(handle.replica)
        return self.running_method(handle, remove=True)[0]

    def release(self, handles: Sequence[Handle], *, hurry: bool = False) -> None:
        if closing := [handle.replica.close.remote() for handle in handles if handle.node]:
            ray.wait(closing, num_returns=len(closing), timeout=POLL_S if hurry else CLOSE_S)
        for handle in handles:
            ray.kill(handle.replica)

    def is_alive(self, node: str) -> bool:
        return any(each["NodeID"] == node and each["Alive"] for each in ray.nodes())

    def draining_nodes(self) -> Collection[str]:
        """Ray has no public call for this. Its own Train and Data use this one."""
        return cluster_state.get_draining_nodes()

    def _start(self, name: str, setup: Setup, title: str, cpus: int) -> Any:
        """An actor that does not fit stays pending, which is what makes Ray's autoscaler add a node."""
        actor = _Actor.options(
            name=f"{title} ({name[:8]})", num_cpus=cpus, num_gpus=setup.spec.gpus, runtime_env=unhindered()
        )
        return actor.remote(name, setup, self.user_code, title)

    def _activity(self, handle: Handle, remove: bool) -> tuple[int, float]:
        if handle.node:
            on_its_node = NodeAffinitySchedulingStrategy(handle.node, soft=False)
            with suppress(RayError):  # the node itself may be gone
                call = _read_activity.options(scheduling_strategy=on_its_node).remote(handle.name, remove)
                return ray.get(call, timeout=30)
        return IDLE, 0.0

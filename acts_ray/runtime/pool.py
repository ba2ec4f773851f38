"""A run's replicas, as the scheduler sees them. `ray_pool` and `local_pool` are the two kinds."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal
from uuid import uuid4

from acts_ray.decoding.decoder import IDLE
from acts_ray.decoding.runner import Occupancy
from acts_ray.runtime.messages import Delivery, Order
from acts_ray.runtime.worker import Setup

POLL_S = 0.25  # the longest that an exchange waits for results, in a small pool
START_S = 20  # a replica that has not answered by then is waiting for a node, not starting its process

State = Literal["running", "loading", "pending"]


@dataclass(eq=False, kw_only=True)
class Handle:
    name: str
    setup: Setup
    replica: Any
    failed_loads: int  # in a row, when it was started
    call: Any = None  # the one exchange that is under way
    deliveries: int = 0  # that were accepted
    node: str | None = None  # None while it has found no room
    max_batch: int = 0  # 0 until its model has loaded
    held: dict[int, Any] = field(default_factory=dict)
    occupancy: Occupancy = field(default_factory=Occupancy)
    dropped: int = 0  # the configurations that it has been told to leave out
    suspect: bool = False  # it holds units that may kill it, and nothing else
    leaving: bool = False  # it is to hand over what it has, and end
    decoded: int = 0
    unsaved: int = 0  # of those tokens, the ones that would be lost with it
    last_finished: int = 0
    progressed: float = field(default_factory=monotonic)
    inspected: float = 0.0
    charged: float = field(default_factory=monotonic)  # until when its time has been counted

    @property
    def state(self) -> State:
        if self.max_batch:
            return "running"
        return "pending" if self.node is None and monotonic() - self.progressed > START_S else "loading"


class Pool(ABC):
    def __init__(self, user_code: Mapping[str, bytes]) -> None:
        self.user_code = user_code

    def start(self, setup: Setup, *, title: str, cpus: int, failed_loads: int) -> Handle:
        """Start a replica, without waiting for it. `title` is what a dashboard calls it."""
        name = uuid4().hex
        return Handle(name=name, setup=setup, replica=self._start(name, setup, title, cpus), failed_loads=failed_loads)

    def running_method(self, handle: Handle, *, remove: bool = False) -> tuple[str | None, float]:
        """Say which method a replica is or was in, and for how many seconds. It need not answer, or be alive."""
        tag, seconds = self._activity(handle, remove)
        return (None, 0.0) if tag == IDLE else (handle.setup.methods[tag], seconds)

    @abstractmethod
    def send(self, handle: Handle, order: Order) -> None:
        """Begin an exchange, which `collect` completes."""

    @abstractmethod
    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        """Wait briefly, then give each reply, or the reason why a replica is gone."""

    @abstractmethod
    def kill(self, handle: Handle) -> str | None:
        """End a replica that has failed or hangs, and return the method that it was in."""

    @abstractmethod
    def release(self, handles: Sequence[Handle], *, hurry: bool = False) -> None:
        """End replicas that are no longer needed, once they have tidied up."""

    @abstractmethod
    def is_alive(self, node: str) -> bool: ...

    @abstractmethod
    def draining_nodes(self) -> Collection[str]:
        """Give the nodes that have notice to leave the cluster."""

    @abstractmethod
    def _start(self, name: str, setup: Setup, title: str, cpus: int) -> Any: ...

    @abstractmethod
    def _activity(self, handle: Handle, remove: bool) -> tuple[int, float]:
        """Call `watchdog.read` on the replica's node."""

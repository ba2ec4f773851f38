"""The replicas of one model, as the scheduler sees them. `ray_pool` and `local_pool` are the two kinds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
from uuid import uuid4

from acts_ray.decoding.decoder import IDLE
from acts_ray.runtime.queue import Ticketed
from acts_ray.runtime.replica import Delivery
from acts_ray.runtime.worker import Setup

POLL_S = 0.25  # the longest that an exchange waits for results, in a small pool


@dataclass(frozen=True, kw_only=True)
class Allotment:
    """How many replicas a pool may have. The default is one, with no CPU reserved."""

    min: int = 1
    max: int = 1
    cpus: int = 0  # for each replica


@dataclass(eq=False, kw_only=True)
class Handle:
    name: str
    replica: Any
    failed_loads: int  # in a row, when it was started
    call: Any = None  # the one exchange that is under way
    node: str | None = None  # None while it has found no room
    max_batch: int = 0  # 0 until its model has loaded
    held: dict[int, Any] = field(default_factory=dict)
    suspect: bool = False  # it holds units that may kill it, and nothing else
    decoded: int = 0
    last_finished: int = 0
    progressed: float = field(default_factory=monotonic)
    inspected: float = 0.0


class Pool(ABC):
    def __init__(self, setup: Setup, user_code: Mapping[str, bytes], allotment: Allotment) -> None:
        self.setup, self.user_code, self.allotment = setup, user_code, allotment
        self.handles: list[Handle] = []

    def grow(self, failed_loads: int) -> None:
        name = uuid4().hex
        self.handles.append(Handle(name=name, replica=self._start(name), failed_loads=failed_loads))

    def send(self, handle: Handle, shard: Sequence[Ticketed]) -> None:
        if shard and not handle.held:  # an empty call must not restart the clock of a model that is loading
            handle.progressed = monotonic()
        handle.held.update(shard)
        handle.call = self._exchange(handle, shard)

    def running_method(self, handle: Handle, *, remove: bool = False) -> tuple[str | None, float]:
        """Say which method a replica is or was in, and for how many seconds. It need not answer, or be alive."""
        tag, seconds = self._activity(handle, remove)
        return (None, 0.0) if tag == IDLE else (self.setup.methods[tag], seconds)

    @abstractmethod
    def collect(self) -> Iterator[tuple[Handle, Delivery | str]]:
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
    def _start(self, name: str) -> Any:
        """Start a replica, without waiting for it."""

    @abstractmethod
    def _exchange(self, handle: Handle, shard: Sequence[Ticketed]) -> Any:
        """Begin an exchange, which `collect` completes."""

    @abstractmethod
    def _activity(self, handle: Handle, remove: bool) -> tuple[int, float]:
        """Call `watchdog.read` on the replica's node."""

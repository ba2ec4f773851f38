"""What a stage of a run asks of one model, and where its results go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from acts_ray.job.models import Model
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.worker import Setup


@dataclass(frozen=True, kw_only=True)
class Assignment:
    model: Model
    setup: Setup
    queue: WorkQueue
    then: Callable[[], WorkQueue] | None = None  # called when that is done, for more work on the same replicas
    stays: bool = False  # the next stage follows at once, so if this model ends last, its replicas are kept for that
    weights: bool = True  # without them, one replica does it, with no GPU
    # These two are for a run that is steered as it goes.
    dropped: Callable[[], frozenset[str]] = frozenset  # the configurations of which no more is wanted; it only grows
    retries: bool = False  # a sample that fails is tried once more before it is stored


class Sink(Protocol):
    def add(self, rows: pa.Table, traces: pa.Table, /) -> None: ...

    def commit_if_due(self) -> None: ...

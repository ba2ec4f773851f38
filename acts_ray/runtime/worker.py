"""What the scheduler and its replicas ask of a kind of work: samples, questions to a scorer, or head trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from acts_ray.decoding.decoder import Activity
from acts_ray.decoding.runner import Occupancy
from acts_ray.engines.spec import EngineSpec
from acts_ray.grading import GradingProcess
from acts_ray.results.rows import Row


@dataclass(kw_only=True)
class Output:
    """What a worker hands over."""

    finished: list[int] = field(default_factory=list)  # tickets
    rows: list[Row] = field(default_factory=list)  # of those
    traces: list[Row] = field(default_factory=list)  # of those, and of units that go on
    grown: list[tuple[int, list[Row]]] = field(default_factory=list)  # what it takes to continue the latter
    returned: list[int] = field(default_factory=list)  # tickets of units that it will not start

    def extend(self, more: "Output") -> None:
        for name, items in vars(more).items():
            getattr(self, name).extend(items)


class Worker(Protocol):
    """A loaded model. One thread prepares, one finishes, and one calls `step`, `save` and `give_back`."""

    max_batch: int

    @property
    def decoded(self) -> int:
        """The tokens since the start."""

    @property
    def busy(self) -> bool: ...

    def occupancy(self) -> Occupancy: ...

    def prepare(self, ticket: int, work: Any) -> Any:
        """Make the unit that `step` takes. An ActsError fails that unit alone."""

    def step(self, units: Sequence[Any]) -> Sequence[Any]:
        """Take new units, advance all, and return those that have ended."""

    def save(self, older_than: float) -> Output:
        """Hand over what unfinished units have decoded, where they can go on from it and it has waited that long."""

    def give_back(self, count: int) -> Output:
        """Return up to that many units that have not started."""

    def finish(self, ended: Sequence[Any], grader: GradingProcess) -> Output: ...

    def close(self) -> None:
        """Give back the model's memory."""


class Steered(Protocol):
    """A worker on samples."""

    def drop(self, configs: frozenset[str]) -> None:
        """Leave these out of all its units, started or not. They get no rows. Only the thread of `step` calls it."""


class Setup(Protocol):
    """All that a replica is started with."""

    @property
    def spec(self) -> EngineSpec: ...

    @property
    def methods(self) -> Sequence[str]:
        """The watchdog can name these: a call's tag is an index here."""

    @property
    def schema(self) -> pa.Schema:
        """Its rows have this schema, which includes `error`."""

    def load(self, activity: Activity) -> Worker: ...

    def failed_rows(self, work: Any, error: str) -> list[Row]: ...

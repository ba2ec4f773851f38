"""What the scheduler and its replicas ask of a kind of work: samples, questions to a scorer, or head trials."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from acts_ray.decoding.decoder import Activity
from acts_ray.engines.spec import EngineSpec
from acts_ray.grading import GradingProcess
from acts_ray.results.rows import Row


class Finished(NamedTuple):
    tickets: list[int]
    rows: list[Row]
    traces: list[Row]


class Worker(Protocol):
    """A loaded model. `prepare`, `step` and `finish` are each called on a thread of their own."""

    max_batch: int

    @property
    def decoded(self) -> int:
        """The tokens since the start."""

    @property
    def busy(self) -> bool: ...

    def prepare(self, ticket: int, work: Any) -> Any:
        """Make the unit that `step` takes. An ActsError fails that unit alone."""

    def step(self, units: Sequence[Any]) -> Sequence[Any]:
        """Take new units, advance all, and return those that have ended."""

    def finish(self, ended: Sequence[Any], grader: GradingProcess) -> Finished: ...

    def close(self) -> None:
        """Give back the model's memory."""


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

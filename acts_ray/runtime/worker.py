"""What the scheduler and its replicas ask of a kind of work. Samples are one kind, and head trials another."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from acts_ray.engines.spec import EngineSpec
from acts_ray.grading import GradingProcess
from acts_ray.results.rows import Row


class Finished(NamedTuple):
    tickets: list[int]
    samples: list[Row]
    traces: list[Row]


class Worker(Protocol):
    """A loaded model. Each of its three methods is called on a thread of its own."""

    max_batch: int

    @property
    def decoded(self) -> int:
        """Tokens since the start."""

    @property
    def busy(self) -> bool: ...

    def prepare(self, ticket: int, work: Any) -> Any:
        """The unit that `step` takes. An ActsError fails that unit alone."""

    def step(self, units: Sequence[Any]) -> Sequence[Any]:
        """Take new units, advance all, and return those that have ended."""

    def finish(self, ended: Sequence[Any], grader: GradingProcess) -> Finished: ...


class Setup(Protocol):
    """All that a replica is started with."""

    @property
    def spec(self) -> EngineSpec: ...

    @property
    def methods(self) -> Sequence[str]:
        """Those that the marker can name: a tag is an index here."""

    @property
    def user_code(self) -> Mapping[str, bytes]: ...

    @property
    def schema(self) -> pa.Schema:
        """Of its samples."""

    def load(self, marker: memoryview) -> Worker: ...

    def failed_rows(self, work: Any, error: str) -> list[Row]: ...

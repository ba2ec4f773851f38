"""What the driver sends to replicas. It holds all that they need, so they read no data files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from acts_ray.decoding.engine import Sampling
from acts_ray.hashing import digest


class Case(NamedTuple):
    """An instance in one prompt style."""

    id: str
    hash: str
    query: str
    gold: str
    rubric: str
    meta: str


@dataclass(frozen=True)
class Config:
    id: str
    method: str
    settings: Mapping[str, Any]
    watch_eos: bool
    sampling: Sampling
    think: int
    answer: int
    seeds: int
    label: str
    params: str
    prompt_params: str = "{}"
    prompt_budget: int | None = None
    verifier: str | None = None  # another model, which scores its candidates later
    total: int | None = None  # `budget.total`, if a sample could reach it
    verifier_wording: int = 0  # the tokens that the verifier reads besides a question and a reply


@dataclass(frozen=True, eq=False)
class Cell:
    """One model, task and ordered set of demonstrations, with the configurations that read it."""

    prompt_id: str
    ordering: int
    prefix: str
    stop: str | None
    configs: Sequence[Config]
    columns: Mapping[str, Any]  # the same in all of its samples
    share: bool = True
    timed: bool = False
    graded: bool = True  # false where a judge gives the verdicts later
    cut: int = 0  # how its demonstrations were cut to fit a cap; 0 if they were not


class Work(NamedTuple):
    """A unit: one instance and seed of a cell."""

    cell: Cell
    case: Case
    seed: int
    configs: tuple[int, ...]  # those of the cell that have no sample yet
    stored: Sequence[Mapping[str, Any]] = ()  # trace segments from an earlier run
    retry: bool = False  # it failed in an earlier run

    @property
    def key(self) -> str:
        """The root of its trace tree, and so of its seeds. The same whether or not the tree is shared."""
        cell = self.cell
        return digest(cell.prompt_id, self.case.hash, cell.ordering, self.seed, *([cell.cut] if cell.cut else []))

    @property
    def id(self) -> str:
        return self.key if self.cell.share else digest(self.key, self.cell.configs[self.configs[0]].id)

    def sample_id(self, config: Config) -> str:
        return digest(config.id, self.case.hash, self.cell.ordering, self.seed)

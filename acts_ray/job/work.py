"""What the driver sends to replicas. It holds all that they need, so they read no data files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from acts_ray.decoding.call import Call, Stopping
from acts_ray.formats.messages import Framing, History
from acts_ray.formats.sampling import Sampling
from acts_ray.formats.stops import Stop
from acts_ray.methods.registry import call_of, find
from acts_ray.methods.spec import Bound, Traits
from acts_ray.support.hashing import digest


class Case(NamedTuple):
    """An instance in one prompt style."""

    id: str
    hash: str
    query: str
    gold: str | None
    rubric: str
    meta: str
    history: History = ()


@dataclass(frozen=True, kw_only=True)
class Config:
    id: str
    method: str
    settings: Mapping[str, Any]
    each: tuple[str, Mapping[str, Any]] | None  # the name and settings of its traces' stopping policy
    traits: Traits
    watch_eos: bool
    closing: str | None
    sampling: Sampling
    think: int
    answer: int
    seeds: int
    label: str
    params: str
    prompt_params: str
    prompt_budget: int | None
    verifier: str | None  # another model, which scores its candidates later
    total: int | None  # `budget.total`, if a sample could reach it
    verifier_wording: int  # the tokens that the verifier reads besides a question and a reply

    @property
    def methods(self) -> list[str]:
        return [self.method, *([self.each[0]] if self.each else [])]

    def call(self, *, tag: int) -> Call:
        """Find its methods, which a user's module may hold."""
        return call_of(
            method=find(self.method),
            settings=self.settings,
            each=self.each and Stopping(find(self.each[0]), self.each[1]),
            sampling=self.sampling,
            think=self.think,
            answer=self.answer,
            watch_eos=self.watch_eos,
            closing=self.closing,
            total=self.total,
            traces=(self.traits.bound or Bound()).traces,
            tag=tag,
            key=self.id,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class PromptPrefix:
    """One model, task and ordered set of demonstrations, with the configurations that read it."""

    prompt_id: str
    ordering: int
    framing: Framing
    text: str
    stop: Stop | None
    configs: Sequence[Config]
    columns: Mapping[str, Any]  # the same in all of its samples
    share: bool
    timed: bool
    confidence: bool  # that of each token is recorded
    graded: bool  # false where a judge gives the verdicts later
    cut: int  # how its demonstrations were cut to fit a cap; 0 if they were not


class WorkItem(NamedTuple):
    """A unit: one instance and seed of a prefix."""

    prefix: PromptPrefix
    case: Case
    seed: int
    configs: tuple[int, ...]  # those of the prefix that have no sample yet
    stored: Sequence[Mapping[str, Any]] = ()  # trace segments from an earlier run
    retry: bool = False  # it failed in an earlier run

    @property
    def key(self) -> str:
        """This roots its trace tree, and so its seeds. It is the same whether or not the tree is shared."""
        prefix = self.prefix
        return digest(
            prefix.prompt_id, self.case.hash, prefix.ordering, self.seed, *([prefix.cut] if prefix.cut else [])
        )

    @property
    def id(self) -> str:
        return self.key if self.prefix.share else digest(self.key, self.prefix.configs[self.configs[0]].id)

    def sample_id(self, config: Config) -> str:
        return digest(config.id, self.case.hash, self.prefix.ordering, self.seed)

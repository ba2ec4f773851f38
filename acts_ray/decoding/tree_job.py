"""What a runner is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from acts_ray.decoding.branch import Branch
from acts_ray.decoding.call import Call
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.decoding.tree import Tree
from acts_ray.engines.base import Crib
from acts_ray.formats.messages import Framing
from acts_ray.formats.stops import Stop


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeJob:
    """One prompt and seed, with every call that shares them."""

    key: str  # the root of the tree, and so of its seeds
    prompt: Sequence[int]
    calls: Sequence[Call]
    framing: Framing = Framing()  # noqa: RUF009 (a tuple); the prompt was made with it
    stop: Stop | None = None  # ends an answer
    stored: Sequence[Mapping[str, Any]] = ()  # segments that an earlier run decoded
    crib: Crib | None = None
    rubric: str | None = None  # tells a voting method which answers are the same
    confidence: bool = False  # that of each token is recorded


@dataclass(eq=False, kw_only=True)
class TreeRun:
    """A job that has been admitted. Once a runner returns it, each policy run has an outcome or an error."""

    job: TreeJob
    tree: Tree
    number: int  # in the order of admission
    policies: list[PolicyRun] = field(default_factory=list)  # one for each call
    unfinished: int = 0  # of those
    decoded: int = 0
    saved: int = 0  # of those, the ones that were handed out before its end
    saved_at: float = field(default_factory=perf_counter)
    failed_requests: int = 0
    started: float = field(default_factory=perf_counter)
    seconds: float = 0.0
    live: dict[Branch, None] = field(default_factory=dict)  # branches that have a request, or wait for one

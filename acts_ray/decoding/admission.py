"""Forecasts how much of the KV cache trees will take, so that a prefix is not evicted before its forks run."""

from collections.abc import Iterable
from typing import NamedTuple

from acts_ray.decoding.tree_job import TreeJob
from acts_ray.formats.sampling import Sampling

_MEMORY = 20  # trees, of which the latest count most


class Claim(NamedTuple):
    """What is known of a tree before it starts."""

    context: int  # tokens that it brings: its prompt, and the stored trace that it may replay
    budget: int  # the most that its traces and their answers can take
    traces: int
    stored: int


def claim_of(job: TreeJob, thinks: bool) -> Claim:
    """Calls share their traces only if they sample alike, so each way of sampling adds its largest call."""
    budgets: dict[Sampling, int] = {}
    traces: dict[Sampling, int] = {}
    for call in job.calls:
        reply = call.think + call.answer if thinks else call.answer
        budgets[call.sampling] = max(budgets.get(call.sampling, 0), call.traces * reply)
        traces[call.sampling] = max(traces.get(call.sampling, 0), call.traces)
    budget, stored = sum(budgets.values()), sum(len(segment["tokens"]) for segment in job.stored)
    context = len(job.prompt) + min(stored, budget)
    return Claim(context=context, budget=budget, traces=sum(traces.values()), stored=stored)


class Forecast:
    def __init__(self) -> None:
        self._finished = 0
        self._typical = 0.0  # tokens that a tree decodes for each of its traces

    def record(self, claim: Claim, decoded: int) -> None:
        if not self._finished:
            # Short trees finish first, so the first few must not decide alone.
            self._typical = claim.budget / claim.traces
        self._finished += 1
        self._typical += (decoded / claim.traces - self._typical) / min(self._finished + 1, _MEMORY)

    def tokens(self, trees: Iterable[tuple[Claim, int]]) -> float:
        """What trees will hold at their ends, given what each has decoded so far."""
        if not self._finished:
            return sum(claim.context + max(decoded, claim.budget) for claim, decoded in trees)
        # Lengths have a heavy tail: a tree that has run long may well run as long again.
        return sum(
            context + max(self._typical * traces, decoded, min(2 * decoded, budget))
            for (context, budget, traces, _), decoded in trees
        )

"""A chain of implications among unrelated rules."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import perm

from pydantic import Field

from acts_ray.tasks.generated.generator import STATE_NAMES, YES_OR_NO, Draws, GeneratedEntry, generator
from acts_ray.tasks.generated.rules import Rule, posed, symbols
from acts_ray.tasks.task import Instance, Step, TaskInfo

KNOWN, GOAL = STATE_NAMES["deduction"]


class DeductionEntry(GeneratedEntry):
    depth: int = Field(7, ge=1, le=64)
    chains: int = Field(2, ge=2, le=16)


class Deduction:
    """Chains of equal length, of which one starts at the fact. The goal ends that one, or another.

    Crossing one link of a positive with a link of another chain gives just such a negative. Every symbol keeps its
    degree, so the label shows only to a reader who follows a chain from end to end.
    """

    grader = "label"
    answers: Sequence[str] = tuple(YES_OR_NO)

    def __init__(self, entry: DeductionEntry) -> None:
        self.depth, self.chains = entry.depth, entry.chains
        self.symbols = symbols(self.chains * (self.depth + 1))
        self.per_answer = perm(len(self.symbols), 2 * (self.depth + 1))

    def make(self, answer: str, draws: Draws) -> Instance:
        names = iter(draws.shuffled(self.symbols))
        chains = [[next(names) for _ in range(self.depth + 1)] for _ in range(self.chains)]
        links = [[Rule((premise,), conclusion) for premise, conclusion in pairwise(chain)] for chain in chains]
        fact, end, goal = chains[0][0], chains[0][-1], chains[answer == "no"][-1]
        steps = [Step(rule.short, KNOWN, rule.conclusion) for rule in links[0]]
        verdict = f"So {goal} follows."
        if end != goal:
            steps.append(Step(f"no rule starts at {end}", KNOWN, end))
            verdict = f"No rule starts at {end}, so {goal} does not follow."
        return replace(
            posed(draws.shuffled([rule for chain in links for rule in chain]), [fact], goal, answer, used=links[0]),
            solution=" ".join([f"{fact} is true.", *(rule.prose for rule in links[0]), verdict]),
            meta={"depth": self.depth, "branching": self.chains},
            state={KNOWN: fact, GOAL: goal},
            steps=steps,
        )


_INFO = TaskInfo(
    name="deduction",
    description="Does a chain of implications reach the goal?",
    grader="label",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, DeductionEntry, Deduction)]

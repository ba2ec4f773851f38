"""A goal that follows, or does not, by a proof tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import comb, perm

from pydantic import Field

from acts_ray.support.errors import InputError
from acts_ray.tasks.generated.generator import STATE_NAMES, YES_OR_NO, Draws, GeneratedEntry, generator
from acts_ray.tasks.generated.rules import Rule, are_true, posed, symbols
from acts_ray.tasks.task import Instance, Step, TaskInfo

PENDING, TARGET = STATE_NAMES["logictree"]
MAX_RULES = 255  # in one tree
SPARE_FACTS = 2


class LogicTreeEntry(GeneratedEntry):
    depth: int = Field(5, ge=1, le=64)
    branching: int = Field(2, ge=2, le=8)
    full: bool = False


class LogicTree:
    """Two trees of one shape over the same facts. In one, a deepest leaf is not a fact; the goal is the root of either.

    Each rule has `branching` premises. One of them is derived and the rest are facts, so that problems grow linearly
    with depth; in a `full` tree all are derived.
    """

    grader = "label"
    answers: Sequence[str] = tuple(YES_OR_NO)

    def __init__(self, entry: LogicTreeEntry) -> None:
        self.depth, self.branching = entry.depth, entry.branching
        self.derived = self.branching if entry.full else 1
        rules = sum(self.derived**level for level in range(self.depth))
        if rules > MAX_RULES:
            raise InputError(
                f"a full tree of depth {self.depth} and branching {self.branching} has more than the limit of "
                f"{MAX_RULES} rules; lower either, or leave out `full`",
                "depth",
            )
        self.facts = self.branching + SPARE_FACTS
        self.symbols = symbols(2 * rules + self.facts + 1)
        told_apart = self.depth + 2  # the path from the missing leaf, and the other root
        self.per_answer = perm(len(self.symbols), told_apart) * comb(len(self.symbols) - told_apart, self.facts)

    def make(self, answer: str, draws: Draws) -> Instance:
        names = iter(draws.shuffled(self.symbols))
        facts = sorted(next(names) for _ in range(self.facts))
        sound, broken = (self._tree(self.depth, broken, names, facts, draws) for broken in (False, True))
        tree = sound if answer == "yes" else broken
        goal = tree[0].conclusion
        steps, sentences = _trace(tree, facts)
        return replace(
            posed(draws.shuffled(sound + broken), facts, goal, answer, used=tree),
            solution=" ".join(sentences),
            meta={"depth": self.depth, "branching": self.branching},
            state={PENDING: goal, TARGET: goal},
            steps=steps,
        )

    def _tree(self, depth: int, broken: bool, names: Iterator[str], facts: list[str], draws: Draws) -> list[Rule]:
        """Its rules, the root's first. Premises are sorted, so their order says nothing of which are facts."""
        if depth == 1:
            below, premises = [], [next(names)] if broken else []
        else:
            below = [self._tree(depth - 1, broken and not i, names, facts, draws) for i in range(self.derived)]
            premises = [subtree[0].conclusion for subtree in below]
        premises += draws.shuffled(facts)[: self.branching - len(premises)]
        return [Rule(tuple(sorted(premises)), next(names)), *(rule for subtree in below for rule in subtree)]


def _trace(tree: Sequence[Rule], facts: Sequence[str]) -> tuple[list[Step], list[str]]:
    """Backward from the goal, depth first."""
    rule_for = {rule.conclusion: rule for rule in tree}
    goal = tree[0].conclusion
    pending, steps, sentences = [goal], [], []
    while pending and (rule := rule_for.get(pending[0])):
        given = [premise for premise in rule.premises if premise in facts]
        pending[:1] = [premise for premise in rule.premises if premise not in facts]
        text = f"{rule.short}, have {' '.join(given)}" if given else rule.short
        steps.append(Step(text, PENDING, " ".join(pending) or "none"))
        needs = f"{rule.conclusion} needs {' and '.join(rule.premises)}"
        sentences.append(f"{needs}; {are_true(given)}." if given else f"{needs}.")
    if not pending:
        return steps, [*sentences, f"So {goal} follows."]
    steps.append(Step(f"nothing gives {pending[0]}", PENDING, " ".join(pending)))
    return steps, [*sentences, f"Nothing gives {pending[0]}, so {goal} does not follow."]


_INFO = TaskInfo(
    name="logictree",
    description="Does the goal follow by a proof tree?",
    grader="label",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, LogicTreeEntry, LogicTree)]

"""Symbols and rules, and the question that `deduction` and `logictree` both ask of them."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from acts_ray.tasks.generated.generator import YES_OR_NO
from acts_ray.tasks.task import Instance

_LETTERS = [letter for letter in ascii_uppercase if letter not in "AI"]  # those two are also words


class Rule(NamedTuple):
    premises: tuple[str, ...]
    conclusion: str

    @property
    def prose(self) -> str:
        return f"{' and '.join(self.premises)} {'imply' if self.premises[1:] else 'implies'} {self.conclusion}."

    @property
    def short(self) -> str:
        return f"{' & '.join(self.premises)} -> {self.conclusion}"


def symbols(needed: int) -> list[str]:
    """Single letters, which are one token each, or numbered ones where those are too few."""
    if needed <= len(_LETTERS):
        return _LETTERS
    return [f"{letter}{number}" for number in range(1, needed // len(_LETTERS) + 2) for letter in _LETTERS]


def are_true(facts: Sequence[str]) -> str:
    return f"{', '.join(facts[:-1])} and {facts[-1]} are true" if facts[1:] else f"{facts[0]} is true"


def posed(rules: Sequence[Rule], facts: Sequence[str], goal: str, answer: str, used: Sequence[Rule]) -> Instance:
    """The problem without its trace. `used` are the rules that the trace will need."""
    stated = " ".join(rule.prose for rule in rules)
    needed = set(used)
    return Instance(
        id="",
        question=f"{stated} {are_true(facts)}. Does {goal} follow? Answer yes or no.",
        gold=answer,
        options=YES_OR_NO,
        layout=(
            f"RULES=[{', '.join(rule.short for rule in rules)}]",
            f"FACTS=[{', '.join(facts)}]",
            f"GOAL={goal} follows, yes or no?",
        ),
        distractors=" ".join(rule.prose for rule in rules if rule not in needed),
        proof={
            "kind": "rules",
            "rules": ",".join(" ".join((*rule.premises, rule.conclusion)) for rule in rules),
            "facts": " ".join(facts),
            "goal": goal,
        },
    )

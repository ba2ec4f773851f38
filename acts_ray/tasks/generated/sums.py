"""Sums of small numbers, which even the smallest models can often do."""

from collections.abc import Sequence

from pydantic import Field

from acts_ray.formats.messages import Message
from acts_ray.tasks.generated.generator import STATE_NAMES, Draws, GeneratedEntry, generator
from acts_ray.tasks.task import Instance, Step, TaskInfo

TOTAL, TERMS = STATE_NAMES["sums"]
_ANSWERS_PER_TERM = 2


class SumsEntry(GeneratedEntry):
    depth: int = Field(1, ge=1, le=256)
    largest: int = Field(30, ge=2, le=10_000)


class Sums:
    """The first term is what the others leave of the answer, so each answer has equally many problems."""

    grader = "number"

    def __init__(self, entry: SumsEntry) -> None:
        self.depth, self.terms = entry.depth, range(1, entry.largest + 1)
        least = entry.depth * entry.largest + 1
        self.answers: Sequence[str] = [str(least + step) for step in range(_ANSWERS_PER_TERM * entry.largest)]
        self.per_answer = entry.largest**entry.depth
        # A small model rambles unless it has seen one reply. No problem has these terms, since they are too large.
        shown = [12, *[entry.largest + 1] * entry.depth]
        self.history = (
            Message("user", f"What is {_written(shown)}?"),
            Message("assistant", f"{_written(shown)} = {sum(shown)}"),
        )

    def make(self, answer: str, draws: Draws) -> Instance:
        added = [draws.choice(self.terms) for _ in range(self.depth)]
        first = total = int(answer) - sum(added)
        lines = [f"{total} + {term} = {(total := total + term)}" for term in added]
        return Instance(
            id="",
            question=f"What is {_written([first, *added])}?",
            gold=answer,
            history=self.history,
            solution="\n".join(f"{line}." for line in lines),
            meta={"depth": self.depth, "branching": 1},
            layout=(f"START={first}", f"TERMS=[{', '.join(map(str, added))}]", "GOAL=add TERMS to START"),
            state={TOTAL: str(first), TERMS: str(self.depth)},
            steps=[Step(line.replace(" ", ""), TOTAL, line.rpartition(" ")[2]) for line in lines],
        )


def _written(terms: Sequence[int]) -> str:
    return " + ".join(map(str, terms))


_INFO = TaskInfo(
    name="sums",
    description="A sum of small numbers",
    grader="number",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, SumsEntry, Sums)]

"""The text of a prompt: a prefix that all instances share, then the query.

Demonstrations go into the one user turn, since the templates of thinking models delete the reasoning of earlier turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from acts_ray.grading import default_format
from acts_ray.tasks.task import Instance, Task

_INSTRUCTIONS = {
    ("direct", "boxed"): "Give only the final answer, in \\boxed{}, with no explanation.",
    ("direct", "line"): 'Give only the final answer, as one line that starts with "Answer:".',
    ("cot", "boxed"): "Reason step by step, then put your final answer in \\boxed{}.",
    (
        "cot",
        "line",
    ): 'Reason step by step, then end with one line that starts with "Answer:" and gives only the answer.',
}
ANSWER_LINE = r"(?m)^Answer:[ \t]*\S.*(\n)"
_NEXT_QUESTION = r"\S\s*(\nQuestion:)"
STOPS = {"boxed": _NEXT_QUESTION, "line": f"{ANSWER_LINE}|{_NEXT_QUESTION}"}


class Style(Protocol):
    @property
    def format(self) -> str:
        """The final answer is asked for in this format: `boxed`, `line`, or `any` if the prompt is the user's own."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields that a reply should have, in order."""

    @property
    def state(self) -> tuple[str, ...]:
        """The variables that a reply should set."""

    @property
    def parts(self) -> int:
        """How many parts of a demonstration can be cut: its reasoning, then its state."""

    def prefix(self, demos: Sequence[Instance], cuts: int = 0) -> str:
        """Each cut takes one part from one demonstration, the earliest first."""

    def query(self, instance: Instance) -> str: ...

    def stop(self, demos: int) -> str | None:
        """After demonstrations a model may go on to a question of its own, whose answer would be taken as the last."""


@dataclass(frozen=True)
class Prose:
    """The `direct`, `cot` and `raw` styles."""

    name: str
    task: Task
    fields: tuple[str, ...] = ()
    state: tuple[str, ...] = ()

    @property
    def format(self) -> str:
        return "any" if self.name == "raw" else default_format(self.task.grader)

    @property
    def parts(self) -> int:
        return int(self.name == "cot" and not self._bare)

    def prefix(self, demos: Sequence[Instance], cuts: int = 0) -> str:
        if self._bare:
            return "".join(f"{self.query(demo)}\n{demo.gold}\n\n" for demo in demos)
        shown = (f"{self.query(demo)}\n{self._reply(demo, index >= cuts)}" for index, demo in enumerate(demos))
        return "\n\n".join([_INSTRUCTIONS[self.name, self.format], *shown, ""])

    def query(self, instance: Instance) -> str:
        return instance.question if self._bare else f"Question: {instance.question}"

    def stop(self, demos: int) -> str | None:
        return STOPS[self.format] if demos and not self._bare else None

    @property
    def _bare(self) -> bool:
        """An instruction that a judge rates goes to the model as it is, in any style."""
        return self.name == "raw" or self.task.grader == "judge"

    def _reply(self, demo: Instance, whole: bool) -> str:
        reasoning = f"{demo.solution}\n" if self.name == "cot" and demo.solution and whole else ""
        if self.format == "line":
            return f"{reasoning}Answer: {demo.gold}"
        return f"{reasoning}The answer is \\boxed{{{demo.gold}}}." if self.name == "cot" else f"\\boxed{{{demo.gold}}}"

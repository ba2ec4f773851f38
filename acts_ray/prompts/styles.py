"""The text of a prompt: a prefix that all instances share, then the query.

Demonstrations go into the one user turn, since the templates of thinking models delete the reasoning of earlier turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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
_NEXT_QUESTION = r"\S\s*(\nQuestion:)"
_STOPS = {"boxed": _NEXT_QUESTION, "line": rf"(?m)^Answer:[ \t]*\S.*(\n)|{_NEXT_QUESTION}"}


@dataclass(frozen=True)
class Style:
    name: str
    task: Task

    @property
    def format(self) -> str:
        return default_format(self.task.grader)

    def prefix(self, demos: Sequence[Instance]) -> str:
        if self._bare:
            return "".join(f"{self.query(demo)}\n{demo.gold}\n\n" for demo in demos)
        shown = (f"{self.query(demo)}\n{self._reply(demo)}" for demo in demos)
        return "\n\n".join([_INSTRUCTIONS[self.name, self.format], *shown, ""])

    def query(self, instance: Instance) -> str:
        return instance.question if self._bare else f"Question: {instance.question}"

    def stop(self, demos: int) -> str | None:
        """After demonstrations a model may go on to a question of its own, whose answer would be taken as the last."""
        return _STOPS[self.format] if demos and not self._bare else None

    @property
    def _bare(self) -> bool:
        """An instruction that a judge rates goes to the model as it is."""
        return self.task.grader == "judge"

    def _reply(self, demo: Instance) -> str:
        reasoning = f"{demo.solution}\n" if self.name == "cot" and demo.solution else ""
        if self.format == "line":
            return f"{reasoning}Answer: {demo.gold}"
        return f"{reasoning}The answer is \\boxed{{{demo.gold}}}." if self.name == "cot" else f"\\boxed{{{demo.gold}}}"

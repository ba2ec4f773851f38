"""The `phasepilot` style: each problem as Input, State, Reasoning and Answer, with its ablations and audits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from acts_ray.prompts.delimiters import AUDITED, Delimiters
from acts_ray.prompts.styles import ANSWER_LINE
from acts_ray.support.hashing import shuffled
from acts_ray.tasks import STATE_NAMES
from acts_ray.tasks.task import Instance, Step, Task

EMPTY = "?"  # a variable's value in a query

_GENERIC = ("known", "goal")  # for a task that names no state variables
_GOALS = {"number": "a number", "math": "an expression", "choice": "an option", "label": "a label", "span": "a phrase"}
_NEXT_PROBLEM = r"\S\s*(\n(?:DEMO(?: \d+)?|QUERY)[ \t]*\n)|Reasoning:(?s:.*?)(\nInput:)"
STOP = f"{ANSWER_LINE}|{_NEXT_PROBLEM}"
_LAST_LINE = 'end with one line that starts with "Answer:" and gives only the answer.'


@dataclass(frozen=True)
class PhasePilot:
    task: Task
    ablation: str = "none"
    audit: str = "none"
    scaffold: str = "own"
    query_state: str = "empty"
    format: str = "line"

    @property
    def fields(self) -> tuple[str, ...]:
        if self.ablation == "free_form" or self.audit in AUDITED:
            return ()  # the demonstrations do not show them
        return ("State", "Reasoning", "Answer") if self._writes_state else ("Reasoning", "Answer")

    @property
    def state(self) -> tuple[str, ...]:
        updated = any(instance.steps for instance in self.task.instances[:1])
        return tuple(self._names.values()) if (updated or self._writes_state) and self.fields else ()

    @property
    def parts(self) -> int:
        return 2 if self._names else 1

    def prefix(self, demos: Sequence[Instance], cuts: int = 0) -> str:
        shown = (
            self._demo(demo, index + 1, reasoning=index >= cuts, state=index + len(demos) >= cuts)
            for index, demo in enumerate(demos)
        )
        return "\n\n".join([self._instruction(), *shown, ""])

    def query(self, instance: Instance) -> str:
        """Made from the question alone: nothing of its solution or answer is passed on."""
        question = Instance(instance.id, instance.question, "", layout=instance.layout)
        state = dict.fromkeys(() if self._writes_state else self._names.values(), EMPTY)
        return self._problem(question, "QUERY", state, ())

    def stop(self, demos: int) -> str | None:
        return STOP

    @cached_property
    def _names(self) -> dict[str, str]:
        """The task's state variables, and what this prompt calls each."""
        if self.ablation == "no_state":
            return {}
        own = self.task.state or _GENERIC
        borrowed = STATE_NAMES.get(self.scaffold, ())
        names = [*borrowed, *own[len(borrowed) :]][: len(own)]
        if self.audit == "permuted_names":
            names = names[1:] + names[:1]
        return dict(zip(own, names, strict=True))

    @property
    def _writes_state(self) -> bool:
        return self.query_state == "generated" and bool(self._names)

    def _instruction(self) -> str:
        if self.ablation == "free_form":
            tracked = f", keeping track of {' and '.join(self._names.values())}"
            return f"Work through the last problem in short steps{tracked}, then {_LAST_LINE}"
        middle = "Reasoning (short numbered steps)"
        if self._names:
            middle = f"State ({', '.join(self._names.values())}), Reasoning (short numbered updates of the State)"
        first = "State and Reasoning" if self._writes_state else "Reasoning"
        return (
            f"Each problem has the fields Input, {middle} and Answer. Write the last one's {first}, then {_LAST_LINE}"
        )

    def _demo(self, demo: Instance, number: int, *, reasoning: bool, state: bool) -> str:
        given = demo.state
        if not self.task.state:
            given = dict(zip(_GENERIC, ("the input", _GOALS.get(self.task.grader, "the answer")), strict=True))
        values = {shown: given.get(name, EMPTY) for name, shown in self._names.items() if state}
        steps = demo.steps or [Step(line.strip()) for line in demo.solution.splitlines() if line.strip()]
        # This line is the same under every audit, so that an audit measures the model and not the grader.
        return f"{self._problem(demo, f'DEMO {number}', values, steps if reasoning else ())}\nAnswer: {demo.gold}"

    def _problem(self, instance: Instance, header: str, state: dict[str, str], steps: Sequence[Step]) -> str:
        inputs = list(instance.layout if self.ablation != "no_layout" and instance.layout else [instance.question])
        updates = [(step.text, self._names.get(step.name), step.value) for step in steps]
        if self.ablation == "free_form":
            return _free_form(inputs, state, updates)
        marks = Delimiters(self.audit, instance.question)
        variables = [f"{name}={value}" for name, value in state.items()]
        if self.audit == "shuffled_fields":
            variables = shuffled(variables, "variables", instance.question)
        lines = [marks.field("Input", text) for text in inputs]
        if variables:
            lines.append(marks.field("State", marks.listed(variables)))
        if self.audit == "shuffled_fields":
            lines = shuffled(lines, "fields", instance.question)
        if updates:
            written = (marks.listed([text, f"{name}={value}"] if name else [text]) for text, name, value in updates)
            lines.append(marks.field("Reasoning", marks.numbered(written)))
        return marks.block(header, lines)


def _free_form(inputs: list[str], state: dict[str, str], updates: list[tuple[str, str | None, str]]) -> str:
    """The same content as running text. The empty markers of a query have no place in it."""
    known = " and ".join(f"{name} is {value}" for name, value in state.items() if value != EMPTY)
    sentences = [f"At first {known}."] if known else []
    sentences += [f"{text}, so {name} is {value}." if name else f"{text.rstrip('.')}." for text, name, value in updates]
    return "\n".join(filter(None, [" ".join(inputs), " ".join(sentences)]))

"""A user's grader: `f(response, gold)`, giving a verdict or a score, alone or after the answer it found."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from acts_ray import plugins
from acts_ray.errors import InputError, describe
from acts_ray.grading.grader import Mark
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.records import Rubric
from acts_ray.grading.statements import answer_line, boxes
from acts_ray.grading.text import after_thinking


class Custom:
    def __init__(self, rubric: Rubric, guard: Guard, import_path: str | None) -> None:
        function = _load(rubric.grader, import_path)
        if isinstance(function, str):
            raise InputError(function)
        self.rubric, self.guard, self.function = rubric, guard, function

    def mark(self, text: str) -> Mark:
        response = after_thinking(text)
        if response is None:
            return Mark(None, None, False, False, 0.0)
        ballot, answer, score = max((self._call(response, gold) for gold in self.rubric.accepted), key=lambda r: r[2])
        correct = score >= self.rubric.pass_at
        formatted = boxes(response) if self.rubric.format == "boxed" else answer_line(response)
        return Mark(answer, ballot, correct, bool(formatted), score)

    def _call(self, response: str, gold: str) -> tuple[str | None, str | None, float]:
        with self.guard.step(self.rubric.grader, response, gold):
            try:
                result = self.function(response, gold)
                if isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], str | None):
                    answer = None if result[0] is None else str(result[0])
                    return answer, answer, _score(result[1])
                return response or None, None, _score(result)  # with no answer given, only equal texts vote together
            except MemoryError:
                raise
            except BaseException as error:  # `sys.exit` in a grader is its fault like any other
                raise StepError(Fault(f"{self.rubric.grader}: {describe(error)}", runaway=False)) from None


@cache
def _load(name: str, import_path: str | None) -> Callable[..., Any] | str:
    """The function, or why it cannot be had: a failing import may be slow, so it is tried once."""
    try:
        return plugins.load(name, Path(import_path) if import_path else None)
    except InputError as error:
        return str(error)


def _score(result: Any) -> float:
    if not hasattr(result, "__float__") or not 0 <= float(result) <= 1:
        raise TypeError(f"it must return a bool, a score from 0 to 1, or (answer, either); got {result!r:.80}")
    return float(result)

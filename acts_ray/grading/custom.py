"""A user's grader: `f(response, gold)`, giving a verdict or a score, alone or after the answer it found."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from acts_ray.grading.clean.latex import boxes_marked, boxes_restored
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.locate.endings import is_complete
from acts_ray.grading.locate.statements import answer_line, boxes, statements
from acts_ray.grading.parse.spans import Spans
from acts_ray.grading.parse.values import Literal, Value
from acts_ray.grading.records import Mark, Rubric
from acts_ray.grading.reply import reply_of
from acts_ray.grading.votes import Ballot
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, describe

# What the function gets for the gold answer when a pick needs its reading. Never the model's text: it may be run.
_STAND_INS = ("", "0")


class Custom:
    def __init__(self, rubric: Rubric, guard: Guard, import_path: str | None) -> None:
        function = _load(rubric.grader, import_path)
        if isinstance(function, str):
            raise InputError(function)
        self.rubric, self.guard, self.function = rubric, guard, function
        self._spans = Grader(Rubric(grader="span"), guard)

    def mark(self, text: str, cut_off: bool) -> Mark:
        response = self._response(text, cut_off)
        if response is None:
            return Mark()
        try:
            vote, answer, score = max((self._call(response, gold) for gold in self.rubric.accepted), key=lambda r: r[2])
        except StepError as error:
            return Mark.failed(error.fault)
        return Mark(
            answer=answer,
            answered=vote is not None,
            correct=score >= self.rubric.pass_at,
            formatted=self._formatted(response),
            score=score,
        )

    def ballot(self, text: str, cut_off: bool) -> Ballot:
        """The answer that the function finds when it is not told the gold one."""
        response = self._response(text, cut_off)
        if response is None:
            return Ballot(None)
        formatted = self._formatted(response)
        for stand_in in _STAND_INS:
            try:
                vote = self._call(response, stand_in)[0]
            except StepError as error:
                fault = error.fault
                continue
            # An empty answer is the stand-in handed back, by a function that looks for the gold in the response.
            return Ballot(self._stated(response) if vote == "" else None if vote is None else Literal(vote), formatted)
        if fault.runaway:
            return Ballot(None, formatted, fault)
        message = f"{self.rubric.grader} fails on an empty gold answer, so the pick compared the stated answers instead"
        return Ballot(self._stated(response), formatted, Fault(message, runaway=False))

    def same(self, first: Value, second: Value) -> bool:
        return first == second

    def _response(self, text: str, cut_off: bool) -> str | None:
        """The reply or, if it was cut off, its text up to the end of its last complete statement."""
        reply = reply_of(text, cut_off)
        if reply is None or not reply.cut_off:
            return reply.text if reply else None
        text = boxes_marked(reply.text)
        last = next((each for each in reversed(statements(text)) if is_complete(each, text, Spans())), None)
        if last is None:
            return None
        reading = None if last.kind == "box" else Spans().leading(last.body)
        return boxes_restored(text[: last.body_start + reading.end if reading and reading.value else last.end])

    def _formatted(self, response: str) -> bool:
        if self.rubric.format == "any":
            return bool(response)
        return bool(boxes(boxes_marked(response)) if self.rubric.format == "boxed" else answer_line(response))

    def _stated(self, response: str) -> Value | None:
        value = self._spans.ballot(response, cut_off=False).answer
        text = (value and value.text) if statements(boxes_marked(response)) else response
        return Literal(text) if text else None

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

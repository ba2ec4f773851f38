"""Turns a submission into a verdict: marks each candidate, groups their answers, and picks one."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from acts_ray.errors import ActsError, describe, unknown
from acts_ray.grading.choice import Choice
from acts_ray.grading.custom import Custom
from acts_ray.grading.extraction import extract
from acts_ray.grading.grader import Grader, Mark
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.label import Label
from acts_ray.grading.maths import Math
from acts_ray.grading.number import Number
from acts_ray.grading.picks import PICKS, Field
from acts_ray.grading.records import Rubric, Submission, Verdict, failed
from acts_ray.grading.schema import adheres, format_score
from acts_ray.grading.span import Span
from acts_ray.grading.steps import first_bad_step
from acts_ray.plugins import is_plugin

BUILT_IN: dict[str, Callable[[Rubric, Guard], Grader]] = {
    "number": Number,
    "math": Math,
    "choice": Choice,
    "span": Span,
    "label": Label,
}


class Marker:
    """Grades in the calling process. Outside a `GradingProcess`, nothing stops a comparison that hangs."""

    def __init__(self, guard: Guard | None = None, import_path: str | None = None) -> None:
        self._guard = guard or Guard()
        self._import_path = import_path
        # Methods that share a trace often end in the same text.
        self._grader = lru_cache(4096)(self._new_grader)
        self._mark = lru_cache(4096)(self._new_mark)

    def grade(self, submission: Submission) -> Verdict:
        try:
            return self._grade(*submission)
        except Exception as error:
            return failed(submission, str(error) if isinstance(error, ActsError) else describe(error))

    def _grade(
        self, rubric: str, texts: Sequence[str], logprobs: Sequence[float], pick: str, scores: Sequence[float | None]
    ) -> Verdict:
        if pick not in PICKS:
            raise ActsError(unknown("pick rule", pick, PICKS))
        if isinstance(texts, str) or not len(texts) or len(texts) != len(logprobs):
            raise ActsError("a submission needs one or more texts, and a log-probability for each")
        marks = [self._mark(rubric, text) for text in texts]
        faults = [mark.fault for mark in marks if mark.fault]
        grader = self._grader(rubric)
        asked = grader.rubric
        formatted = [adheres(text, asked, mark.formatted) for text, mark in zip(texts, marks, strict=True)]
        chosen = PICKS[pick](Field(logprobs, scores, formatted, lambda: _groups(grader, marks, faults)))
        answers, corrects = [mark.answer for mark in marks], [mark.correct for mark in marks]
        error = "; ".join(dict.fromkeys(fault.message for fault in faults))[:1000] or None
        if any(not fault.runaway for fault in faults):
            return Verdict(chosen, answers, corrects, None, None, None, error)
        mark, text = marks[chosen], texts[chosen]
        verdicts = mark.correct, bool(mark.correct and mark.formatted), mark.score
        step = first_bad_step(asked.proof, text) if asked.proof and mark.answer and not mark.correct else None
        form = formatted, format_score(text, asked, mark.formatted)
        return Verdict(chosen, answers, corrects, *verdicts, error, *form, mark.ballot is not None, step)

    def _new_grader(self, stored: str) -> Grader | Custom:
        rubric = Rubric.from_json(stored)
        if is_plugin(rubric.grader):
            return Custom(rubric, self._guard, self._import_path)
        if rubric.grader not in BUILT_IN:
            raise ActsError(unknown("grader", rubric.grader, BUILT_IN))
        return BUILT_IN[rubric.grader](rubric, self._guard)

    def _new_mark(self, rubric: str, text: str) -> Mark:
        grader, answer = self._grader(rubric), None
        try:
            if isinstance(grader, Custom):
                return grader.mark(text)
            answer, formatted = extract(text, grader)
            correct, score = (False, 0.0) if answer is None else grader.judge(answer)
            return Mark(answer, answer, correct, answer is not None and formatted, score)
        except StepError as error:
            return Mark(answer, answer, False if error.fault.runaway else None, False, 0.0, error.fault)


def _groups(grader: Grader | Custom, marks: list[Mark], faults: list[Fault]) -> list[list[int]]:
    def equivalent(first: Mark, second: Mark) -> bool:
        # An answer that hung against the gold one would hang against each of its rivals too.
        if first.fault or second.fault or isinstance(grader, Custom):
            return False
        try:
            return grader.same(str(first.ballot), str(second.ballot))
        except StepError as error:
            faults.append(error.fault)
            return False

    groups: list[list[int]] = []
    by_ballot: dict[str, list[int]] = {}
    for index, mark in enumerate(marks):
        if mark.ballot is None:
            continue
        if mark.ballot not in by_ballot:
            group = next((group for group in groups if equivalent(marks[group[0]], mark)), [])
            if not group:
                groups.append(group)
            by_ballot[mark.ballot] = group
        by_ballot[mark.ballot].append(index)
    return groups

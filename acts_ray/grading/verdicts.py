"""Turns a submission into a verdict: picks a candidate without the gold answer, then marks each against it."""

from collections.abc import Callable
from functools import lru_cache

from acts_ray.grading.choice import Choice
from acts_ray.grading.custom import Custom
from acts_ray.grading.cuts import is_only_an_option
from acts_ray.grading.extraction import extract
from acts_ray.grading.grader import Grader, Mark
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.label import Label
from acts_ray.grading.maths import Math
from acts_ray.grading.number import Number
from acts_ray.grading.picks import PICKS, WITHOUT_GRADER, Ballots
from acts_ray.grading.records import Rubric, Submission, Verdict, failed
from acts_ray.grading.schema import adheres, format_score
from acts_ray.grading.span import Span
from acts_ray.grading.steps import first_bad_step
from acts_ray.grading.votes import Ballot, agreements, grouped
from acts_ray.support.errors import ActsError, describe, unknown
from acts_ray.support.plugins import is_plugin

BUILT_IN: dict[str, Callable[[Rubric, Guard], Grader]] = {
    "number": Number,
    "math": Math,
    "choice": Choice,
    "span": Span,
    "label": Label,
}


class Examiner:
    """Grades in the calling process. Outside a `GradingProcess`, nothing stops a comparison that hangs."""

    def __init__(self, guard: Guard | None = None, import_path: str | None = None) -> None:
        self._guard = guard or Guard()
        self._import_path = import_path
        # Methods that share a trace often end in the same text.
        self._grader = lru_cache(4096)(self._new_grader)
        self._mark = lru_cache(4096)(self._new_mark)
        self._ballot = lru_cache(4096)(self._new_ballot)
        self._without_gold = lru_cache(4096)(lambda stored: Rubric.from_json(stored).without_gold().to_json())

    def grade(self, submission: Submission) -> Verdict:
        chosen = None
        try:
            submission = self._checked(submission)
            faults: list[Fault] = []
            chosen = self._pick(submission, faults)
            return self._verdict(submission, chosen, faults)
        except Exception as error:
            verdict = failed(submission, str(error) if isinstance(error, ActsError) else describe(error))
            return verdict if chosen is None else verdict._replace(chosen=chosen)

    def _checked(self, submission: Submission) -> Submission:
        texts = submission.texts
        if submission.pick not in PICKS:
            raise ActsError(unknown("pick rule", submission.pick, PICKS))
        if isinstance(texts, str) or not len(texts) or len(texts) != len(submission.logprobs):
            raise ActsError("a submission needs one or more texts, and a log-probability for each")
        if not any(submission.cut_off):
            return submission._replace(cut_off=[False] * len(texts))
        options = Rubric.from_json(submission.rubric).options
        pairs = zip(texts, submission.cut_off, strict=True)
        return submission._replace(cut_off=[cut and not is_only_an_option(text, options) for text, cut in pairs])

    def _pick(self, submission: Submission, faults: list[Fault]) -> int:
        """What goes wrong here is added to `faults`. It leaves two answers apart, and costs no verdict."""
        texts, cut_off = submission.texts, submission.cut_off
        if len(texts) == 1:
            return 0
        known = Ballots(logprobs=submission.logprobs, scores=submission.scores, cut_off=cut_off)
        if submission.pick in WITHOUT_GRADER:
            return PICKS[submission.pick](known)
        rubric = self._without_gold(submission.rubric)
        grader = self._grader(rubric)
        ballots = [self._ballot(rubric, text, cut) for text, cut in zip(texts, cut_off, strict=True)]
        faults += [ballot.fault for ballot in ballots if ballot.fault]
        agreeing = agreements([ballot.answer for ballot in ballots], grader.same, faults)
        # Where the gold answer may bear on how a text is read, two texts with one ballot may get different verdicts.
        groups = grouped(ballots, texts if grader.reads_gold else [""] * len(texts), agreeing)
        formatted = [adheres(text, grader.rubric, each.formatted) for text, each in zip(texts, ballots, strict=True)]
        return PICKS[submission.pick](known._replace(formatted=formatted, groups=groups))

    def _verdict(self, submission: Submission, chosen: int, pick_faults: list[Fault]) -> Verdict:
        rubric, texts = submission.rubric, submission.texts
        asked = self._grader(rubric).rubric
        if not asked.accepted:
            return Verdict(chosen, [None] * len(texts), [None] * len(texts), None, None, None, error=None)
        marks = [self._mark(rubric, text, cut) for text, cut in zip(texts, submission.cut_off, strict=True)]
        faults = [mark.fault for mark in marks if mark.fault]
        formatted = [adheres(text, asked, mark.formatted) for text, mark in zip(texts, marks, strict=True)]
        answers, corrects = [mark.answer for mark in marks], [mark.correct for mark in marks]
        error = "; ".join(dict.fromkeys(fault.message for fault in faults + pick_faults))[:1000] or None
        if any(not fault.runaway for fault in faults):
            return Verdict(chosen, answers, corrects, None, None, None, error)
        mark, text = marks[chosen], texts[chosen]
        verdicts = mark.correct, bool(mark.correct and mark.formatted), mark.score
        step = first_bad_step(asked.proof, text) if asked.proof and mark.answer and not mark.correct else None
        form = formatted, format_score(text, asked, mark.formatted)
        return Verdict(chosen, answers, corrects, *verdicts, error, *form, mark.answered, step)

    def _new_grader(self, stored: str) -> Grader | Custom:
        rubric = Rubric.from_json(stored)
        if is_plugin(rubric.grader):
            return Custom(rubric, self._guard, self._import_path)
        if rubric.grader not in BUILT_IN:
            raise ActsError(unknown("grader", rubric.grader, BUILT_IN))
        return BUILT_IN[rubric.grader](rubric, self._guard)

    def _new_ballot(self, rubric: str, text: str, cut_off: bool) -> Ballot:
        grader = self._grader(rubric)
        if isinstance(grader, Custom):
            return grader.ballot(text, cut_off)
        try:
            answer, formatted = extract(text, grader, cut_off)
        except StepError as error:
            return Ballot(None, fault=error.fault)
        return Ballot(answer, answer is not None and formatted)

    def _new_mark(self, rubric: str, text: str, cut_off: bool) -> Mark:
        grader, answer = self._grader(rubric), None
        try:
            if isinstance(grader, Custom):
                return grader.mark(text, cut_off)
            answer, formatted = extract(text, grader, cut_off)
            correct, score = (False, 0.0) if answer is None else grader.judge(answer)
            return Mark(answer, answer is not None, correct, answer is not None and formatted, score)
        except StepError as error:
            return Mark(answer, answer is not None, False if error.fault.runaway else None, False, 0.0, error.fault)

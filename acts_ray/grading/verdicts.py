"""Turns a submission into a verdict: picks a candidate without the gold answer, then marks each against it."""

from functools import lru_cache

from acts_ray.grading.custom import Custom
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Fault, Guard
from acts_ray.grading.harness import Harness
from acts_ray.grading.locate.endings import is_only_an_option
from acts_ray.grading.parse.values import Value
from acts_ray.grading.picks import PICKS, WITHOUT_GRADER, Ballots
from acts_ray.grading.records import HARNESS, Rubric, Submission, Verdict, ungraded
from acts_ray.grading.schema import adheres, format_score
from acts_ray.grading.steps import first_bad_step
from acts_ray.grading.votes import Ballot, agreements, chains, grouped
from acts_ray.support.errors import ActsError, describe, unknown
from acts_ray.support.plugins import is_plugin

AnyGrader = Grader | Custom | Harness


class Examiner:
    """Grades in the calling process. Outside a `GradingProcess`, nothing stops a comparison that hangs."""

    def __init__(self, guard: Guard | None = None, import_path: str | None = None) -> None:
        self._guard = guard or Guard()
        self._import_path = import_path
        # Methods that share a trace often end in the same text.
        self._grader = lru_cache(4096)(self._new_grader)
        self._mark = lru_cache(4096)(lambda rubric, text, cut_off: self._grader(rubric).mark(text, cut_off))
        self._ballot = lru_cache(4096)(lambda rubric, text, cut_off: self._grader(rubric).ballot(text, cut_off))
        self._adheres = lru_cache(4096)(lambda text, grader, formatted: adheres(text, grader.rubric, formatted))
        self._without_gold = lru_cache(4096)(lambda stored: Rubric.from_json(stored).without_gold().to_json())

    def grade(self, submission: Submission) -> Verdict:
        chosen = None
        try:
            cut_off = self._cut_off(submission)
            faults: list[Fault] = []
            if submission.is_sorting:
                return Verdict(chosen=0, answers=[], corrects=[], groups=self._sorted(submission, cut_off))
            chosen = self._pick(submission, cut_off, faults)
            return self._verdict(submission, cut_off, chosen, faults)
        except Exception as error:
            return ungraded(submission, str(error) if isinstance(error, ActsError) else describe(error), chosen)

    def _cut_off(self, submission: Submission) -> list[bool]:
        """Check a submission, and tell which of its texts may have lost a part of their answer."""
        texts = submission.texts
        if submission.pick not in PICKS:
            raise ActsError(unknown("pick rule", submission.pick, PICKS))
        if isinstance(texts, str) or not len(texts) or len(texts) != len(submission.logprobs):
            raise ActsError("a submission needs one or more texts, and a log-probability for each")
        if not any(submission.cut_off):
            return [False] * len(texts)
        options = Rubric.from_json(submission.rubric).options
        pairs = zip(texts, submission.cut_off, strict=True)
        return [cut and not is_only_an_option(text, options) for text, cut in pairs]

    def _pick(self, submission: Submission, cut_off: list[bool], faults: list[Fault]) -> int:
        """What goes wrong here is added to `faults`. It leaves two answers apart, and costs no verdict."""
        texts = submission.texts
        if len(texts) == 1:
            return 0
        known = Ballots(logprobs=submission.logprobs, scores=submission.scores, cut_off=cut_off)
        if submission.pick in WITHOUT_GRADER:
            return PICKS[submission.pick](known)
        grader, ballots = self._ballots(submission, cut_off, faults)
        # A user's grader sees the gold answer, so two texts with one ballot may get different verdicts.
        wordings = [""] * len(texts) if isinstance(grader, Grader) else texts
        groups = grouped(ballots, wordings, self._agreements(grader, ballots, faults))
        formatted = [self._adheres(text, grader, each.formatted) for text, each in zip(texts, ballots, strict=True)]
        return PICKS[submission.pick](known._replace(formatted=formatted, groups=groups))

    def _sorted(self, submission: Submission, cut_off: list[bool]) -> list[int | None]:
        """As in a pick, what goes wrong leaves two answers apart."""
        grader, ballots = self._ballots(submission, cut_off, [])
        linked = chains((each.answer for each in ballots if each.answer), self._agreements(grader, ballots, []))
        first: dict[frozenset[Value], int] = {}
        return [first.setdefault(linked[each.answer], at) if each.answer else None for at, each in enumerate(ballots)]

    def _ballots(
        self, submission: Submission, cut_off: list[bool], faults: list[Fault]
    ) -> tuple[AnyGrader, list[Ballot]]:
        rubric = self._without_gold(submission.rubric)
        ballots = [self._ballot(rubric, text, cut) for text, cut in zip(submission.texts, cut_off, strict=True)]
        faults += [ballot.fault for ballot in ballots if ballot.fault]
        return self._grader(rubric), ballots

    def _agreements(self, grader: AnyGrader, ballots: list[Ballot], faults: list[Fault]) -> dict[Value, set[Value]]:
        return agreements({each.answer for each in ballots if each.answer}, grader.same, self._guard, faults)

    def _answers_only(self, submission: Submission, cut_off: list[bool], chosen: int) -> Verdict:
        """Give the verdict where there is no gold answer. It has an error only if the grader failed on the pick."""
        grader, ballots = self._ballots(submission, cut_off, [])
        texts, own = submission.texts, ballots[chosen]
        return Verdict(
            chosen=chosen,
            answers=[each.answer.text if each.answer else None for each in ballots],
            corrects=[None] * len(texts),
            error=own.fault.message if own.fault and not own.fault.runaway and not own.answer else None,
            formatted=[self._adheres(text, grader, each.formatted) for text, each in zip(texts, ballots, strict=True)],
            format_score=format_score(texts[chosen], grader.rubric, own.formatted),
            answered=own.answer is not None,
        )

    def _verdict(self, submission: Submission, cut_off: list[bool], chosen: int, pick_faults: list[Fault]) -> Verdict:
        rubric, texts = submission.rubric, submission.texts
        grader = self._grader(rubric)
        if not (asked := grader.rubric).accepted:
            return self._answers_only(submission, cut_off, chosen)
        marks = [self._mark(rubric, text, cut) for text, cut in zip(texts, cut_off, strict=True)]
        faults = [mark.fault for mark in marks if mark.fault]
        formatted = [self._adheres(text, grader, mark.formatted) for text, mark in zip(texts, marks, strict=True)]
        answers, corrects = [mark.answer for mark in marks], [mark.correct for mark in marks]
        error = "; ".join(dict.fromkeys(fault.message for fault in faults + pick_faults))[:1000] or None
        if any(not fault.runaway for fault in faults):
            return Verdict(chosen=chosen, answers=answers, corrects=corrects, error=error)
        mark, text = marks[chosen], texts[chosen]
        return Verdict(
            chosen=chosen,
            answers=answers,
            corrects=corrects,
            correct=mark.correct,
            correct_strict=bool(mark.correct and mark.formatted),
            score=mark.score,
            error=error,
            formatted=formatted,
            format_score=format_score(text, asked, mark.formatted),
            answered=mark.answered,
            step_error=first_bad_step(asked.proof, text) if asked.proof and mark.answer and not mark.correct else None,
        )

    def _new_grader(self, stored: str) -> AnyGrader:
        rubric = Rubric.from_json(stored)
        if rubric.grader == HARNESS:
            return Harness(rubric, self._guard, self._import_path)
        if is_plugin(rubric.grader):
            return Custom(rubric, self._guard, self._import_path)
        return Grader(rubric, self._guard)

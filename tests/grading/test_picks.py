import math

import pytest

from acts_ray.grading import Rubric, Submission
from acts_ray.grading.verdicts import Examiner


def chosen(pick, answers, logprobs=None, gold="1", scores=()):
    texts = [rf"\boxed{{{answer}}}" if answer else "No idea." for answer in answers]
    submission = Submission(
        rubric=Rubric(grader="math", accepted=(gold,)).to_json(),
        texts=texts,
        logprobs=logprobs or [0.0] * len(texts),
        pick=pick,
        scores=scores,
    )
    verdict = Examiner().grade(submission)
    assert verdict.error is None
    assert verdict.correct == verdict.corrects[verdict.chosen]
    return verdict.chosen


@pytest.mark.parametrize(
    ("pick", "answers", "logprobs", "index"),
    [
        ("last", ["1", "1", None], None, 2),
        ("vote", ["0.5", r"\frac12", "3"], None, 1),
        ("vote", [r"\sqrt{8}", r"2\sqrt{2}", "3"], None, 1),
        ("vote", ["1", None, None], None, 0),
        ("vote", [None, None], None, 1),
        ("vote", ["1", "2", "2", "1", "3"], [-9, 0, 0, -9, 0], 3),
        ("majority", ["1", "2", "2", "1", "3"], [-0.1, -1, -1, -9, 0], 2),
        ("majority", ["1", "1", "2"], [-9, -9, 0], 1),
        ("majority", ["1", "2"], [math.nan, -5], 1),
        ("logprob", ["1", "1", None], [-2, math.nan, -1], 2),
        # Agreement is worth 0.5 / 3 more here, and the log-probability at most 0.3.
        ("rerank", ["1", "1", "2"], [-0.9, -0.7, 0], 1),
        ("rerank", ["1", "1", "2"], [-0.9, -0.9, 0], 2),
        ("rerank", [None, "2"], [0, -9], 1),
    ],
)
def test_picks_whatever_the_gold(pick, answers, logprobs, index):
    assert {chosen(pick, answers, logprobs, gold) for gold in ("1", "2", "3")} == {index}


def test_a_verifier_picks_the_first_of_its_best():
    assert chosen("verifier", ["1", "2", "3", "1"], scores=[None, 4.5, 4.5, 1.0]) == 1


def test_a_rubric_has_one_stored_form():
    rubric = Rubric(grader="choice", accepted=("B", "ß"), options={"B": "y", "A": "x"}, pass_at=1)
    assert Rubric.from_json(rubric.to_json()) == rubric
    assert (
        rubric.to_json()
        == Rubric(grader="choice", accepted=("B", "ß"), options={"A": "x", "B": "y"}, format="line").to_json()
    )

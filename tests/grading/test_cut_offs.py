"""A reply that a budget cut off is right only if it had finished stating its answer."""

import polars as pl
import pytest

from acts_ray.grading import Rubric, Submission
from acts_ray.grading.verdicts import Examiner
from running import acts, job_file, samples


def graded(grader, gold, texts, cut_off, pick="last", scores=()):
    rubric = Rubric(grader=grader, accepted=(gold,)).to_json()
    return Examiner().grade(
        Submission(
            rubric=rubric, texts=texts, logprobs=[-0.1, -2.0][: len(texts)], pick=pick, scores=scores, cut_off=cut_off
        )
    )


@pytest.mark.parametrize(
    ("grader", "gold", "text"),
    [
        ("number", "1", "Answer: 1"),
        ("number", "3", "The answer is 3."),
        ("number", "9", "She has 16 - 7 = 9 eggs."),
        ("number", "9", "The answer is 9 times"),
        ("math", "2", "The answer is 2"),
        ("span", "New", "Answer: New"),
        ("choice", "A", "Answer: A"),
    ],
)
def test_an_answer_that_could_have_gone_on_is_none(grader, gold, text):
    verdict = graded(grader, gold, [text], [True])
    assert (verdict.answers, verdict.corrects, verdict.correct) == ([None], [False], False)


@pytest.mark.parametrize(
    ("grader", "gold", "text"),
    [
        ("number", "18", r"So \boxed{18}"),
        ("number", "18", "Answer: 18\nLet me check that by"),
        ("number", "18", "The answer is 18. To check, we"),
        ("number", "18", "The answer is 18 because nine"),
        ("span", "Lisbon", "Answer: Lisbon\nIt lies on the"),
        ("choice", "B", "Answer: (B)"),
    ],
)
def test_an_answer_that_was_complete_stands(grader, gold, text):
    assert graded(grader, gold, [text], [True]).correct


@pytest.mark.parametrize(
    ("grader", "options", "text", "correct"),
    [
        ("choice", "AB", "A", True),
        ("choice", "AB", "Answer: A", True),
        ("choice", "AB", "Both would work, so the answer is A", False),
        ("label", ["no", "yes"], "No", True),
        ("label", ["no", "no opinion"], "No", False),
    ],
)
def test_a_budget_of_one_option_gives_that_option(grader, options, text, correct):
    rubric = Rubric(grader=grader, accepted=(options[0],), options=dict.fromkeys(options, "")).to_json()
    assert Examiner().grade(Submission(rubric=rubric, texts=[text], cut_off=[True])).correct == correct


@pytest.mark.parametrize("pick", ["verifier", "logprob", "rerank", "majority"])
def test_a_reply_that_ended_beats_one_that_was_cut(pick):
    texts = ["The answer is 1", "The answer is 18"]
    assert graded("number", "18", texts, [False, False], pick, [5.0, 2.0]).chosen == 0
    assert graded("number", "18", texts, [True, False], pick, [5.0, 2.0]).chosen == 1


def test_a_run_tells_a_cut_answer_from_cut_thinking_also_when_it_is_graded_again(tmp_path):
    budget = {"think": [8, 200], "answer": [*range(4, 40), 64]}
    run, job = tmp_path / "run", job_file(tmp_path, methods="baseline", budget=budget, seeds=1)
    assert acts("run", "--local", job, "--out", run, "--no-report").code == 0
    rows = samples(run)
    thinking_cut = rows.filter("truncated", think_budget=8, answer_budget=64)
    assert len(thinking_cut) and thinking_cut["answer"].is_not_null().all()
    whole = rows.filter(answer_budget=64).select("instance_id", "think_budget", whole="response")
    cut = rows.join(whole, on=["instance_id", "think_budget"]).filter(pl.col("response") != pl.col("whole"))
    unfinished = cut.filter(~pl.col("response").str.contains(r"\}|\d\. "))
    assert unfinished["response"].str.contains(r"\d").any() and unfinished["answer"].is_null().all()
    assert "0 verdicts changed" in (regraded := acts("grade", run)).out + regraded.err
    assert samples(run).equals(rows)

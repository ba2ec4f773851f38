"""Replies that are easy to misgrade. They are made up, and their verdicts are model-labelled."""

from pathlib import Path

import pytest

from acts_ray.grading.files import grade_file

REPLIES = Path(__file__).parents[1] / "inputs" / "replies"


def graded(name):
    return list(grade_file(REPLIES / f"{name}.jsonl"))


@pytest.mark.parametrize(("name", "count"), [("label-dotted-i", 1), ("twin-options-grade", 2), ("run-on", 3)])
def test_all_are_correct(name, count):
    assert [row["correct"] for row in graded(name)] == [True] * count


def test_an_array_is_read_like_lines():
    assert [(row["id"], row["correct"]) for row in graded("grade-array")][:5] == [(f"a{n}", True) for n in range(1, 6)]


def test_an_option_that_the_reply_rejects_in_chinese_is_not_its_answer():
    assert [(row["answer"], row["correct"]) for row in graded("cjk-choice")] == [("C", True), ("C", False)]


def test_a_script_without_spaces_is_scored_by_character():
    scores = [(row["score"], row["correct"]) for row in graded("cjk-span")]
    assert scores == [(pytest.approx(5 / 6), False), (1.0, True)]


def test_a_list_in_another_order_is_wrong():
    assert [row["correct"] for row in graded("ordered-list")] == [False]


def test_an_answer_over_the_limit_is_an_error():
    (row,) = graded("long-answer")
    assert (row["correct"], "2,000" in row["error"]) == (None, True)

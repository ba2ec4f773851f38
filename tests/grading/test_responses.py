"""`responses.jsonl` holds model-labelled responses that are easy to misread, and near neighbours of them:
bounds, unsolved equations, nearly equal values, loops, and text that breaks off."""

import json
from pathlib import Path

import pytest

CASES = [json.loads(line) for line in Path(__file__).with_name("responses.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['grader']}:{case['response'][:40]}")
def test_gets_its_verdict(grade, case):
    verdict = grade(case["grader"], case["response"], case["gold"], options=case.get("options", {}))
    assert verdict.correct is case["correct"]
    assert verdict.correct_strict <= verdict.correct


def test_a_loop_that_breaks_off_is_correct_but_not_strictly(grade):
    verdict = grade("span", "Answer: Paris\nAnswer: Paris\nAnswer: Par", "Paris")
    assert (verdict.correct, verdict.correct_strict) == (True, False)

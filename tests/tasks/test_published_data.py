"""The benchmarks' real files."""

import re
from functools import cache

import pytest

from acts_ray.grading import Rubric, self_mismatches
from acts_ray.tasks import load_tasks
from shared_data import DATA, needs_data

pytestmark = needs_data

WHOLE_SETS = {
    "gsm8k": 1319,
    "math500": 500,
    "aime2023": 30,
    "aime2024": 30,
    "aime2025": 30,
    "aime2026": 30,
    "hmmt2025": 30,
    "arc-challenge": 1172,
    "logiqa2": 1572,
    "bbh": 6511,
    "alpacaeval": 805,
}
GRADED = [*(name for name in WHOLE_SETS if name != "alpacaeval"), "proofwriter", "hotpotqa", "drop", "longctx"]


@cache
def tasks(name):
    return load_tasks({"name": name}, folder=DATA, data_dir=DATA)


@pytest.mark.parametrize("name", WHOLE_SETS)
def test_no_question_is_lost(name):
    assert sum(len({one.id for one in task.instances}) for task in tasks(name)) == WHOLE_SETS[name]
    assert not any(task.notes for task in tasks(name))


@pytest.mark.parametrize("name", GRADED)
def test_demonstrations_are_clean_and_no_test_question(name):
    for task in tasks(name):
        questions = {" ".join(one.question.split()) for one in task.instances}
        assert len(task.pool()) == 3 if name == "bbh" else len(task.pool()) >= 64
        for demo in task.pool():
            assert " ".join(demo.question.split()) not in questions
            assert not any(mark in demo.solution for mark in ("<<", "####", "\\boxed", "[asy]", "So the answer is ("))


def test_every_choice_is_printed_in_its_question():
    for task in [*tasks("arc-challenge"), *tasks("logiqa2"), *tasks("bbh")]:
        for one in task.instances if task.grader == "choice" else ():
            assert one.gold in one.options
            assert all(f"\n({key}) {text}" in one.question for key, text in one.options.items())


def test_a_contests_problem_has_no_instruction():
    for name in "aime2026", "hmmt2025":
        assert not any("boxed" in one.question for one in tasks(name)[0].instances)


def test_mmlu_pro_is_one_task_or_one_for_each_category():
    (whole,), each = tasks("mmlu_pro"), load_tasks({"name": "mmlu_pro", "category": "each"}, folder=DATA, data_dir=DATA)
    assert [len(task.instances) for task in each] == [50] * 14 and "published set has 12,032" in whole.gaps[0]
    assert {one.id for task in each for one in task.instances} == {one.id for one in whole.instances}
    rubrics = [Rubric(grader="choice", accepted=(one.gold,), options=one.options) for one in whole.instances]
    assert not self_mismatches(rubrics)


def test_aime_ids_are_the_exams_numbers():
    for year in (2023, 2024):
        expected = {f"{year}-{exam}-{number}" for exam in ("I", "II") for number in range(1, 16)}
        assert {one.id for one in tasks(f"aime{year}")[0].instances} == expected


def test_drops_original_layout():
    entry = {"name": "drop", "path": "drop/original_layout_sample.json"}
    (task,) = load_tasks(entry, folder=DATA, data_dir=None)
    assert len(task.instances) == 19


def test_every_gold_answer_grades_itself_correct():
    cases = [(task, one) for name in GRADED for task in tasks(name) for one in (*task.instances, *task.pool())]
    rubrics = [
        Rubric(
            grader=task.grader,
            accepted=(one.gold, *one.accepted),
            options=one.options,
            metric=task.metric,
            pass_at=task.pass_at,
        )
        for task, one in cases
    ]
    assert [(cases[index][0].name, cases[index][1].gold) for index in self_mismatches(rubrics)] == []


@pytest.mark.parametrize("name", ["arc-challenge", "logiqa2", "bbh", "proofwriter", "hotpotqa", "drop", "longctx"])
def test_a_layout_has_the_questions_words_in_their_order(name):
    for task in tasks(name):
        for one in (*task.instances, *task.pool()) if name != "bbh" or task.grader == "choice" else ():
            shown = " ".join(part.partition("=")[2] for part in one.layout)
            question = re.sub(r"\n(Options|Statement):", " ", one.question)
            assert re.findall(r"\w+", shown) == re.findall(r"\w+", question)


def test_proofwriter_sets_facts_apart_from_rules():
    for one in tasks("proofwriter")[0].instances:
        assert [part.partition("=")[0] for part in one.layout] == ["FACTS", "RULES", "QUESTION", "GOAL"]
        assert not re.search(r"\b(then|things|people|are)\b", one.layout[0])

"""Task files in the layouts of other tools. The files are made up, and their right readings are model-labelled."""

from pathlib import Path

import pytest

from running import acts, job_file

FILES = Path(__file__).parents[1] / "inputs" / "task-files"
NUMBER, CHOICE = {"grader": "number"}, {"grader": "choice"}

SUMS = [
    ("boxed-solution-target.jsonl", {"input": "problem", "target": "solution", "grader": "math"}),
    ("gsm8k-style-target.jsonl", NUMBER),
    ("gsm8k-style-target.jsonl", {"grader": "math"}),
    ("list-target.jsonl", NUMBER | {"target": "final_answer"}),
    ("nested-metadata.jsonl", NUMBER | {"input": "input", "target": "target", "strata": "metadata.topic"}),
    ("inspect-chat.jsonl", NUMBER | {"input": "input", "target": "target"}),
    ("openai-evals-chat.jsonl", NUMBER | {"input": "input", "target": "ideal"}),
    ("verl.parquet", NUMBER | {"input": "prompt", "target": "reward_model.ground_truth"}),
]
CHOICES = {
    "options-already-lettered.jsonl": {"choices": "options", "target": "correct"},
    "options-as-mapping.jsonl": {"choices": "options", "target": "answer_idx"},
    "options-label-text.jsonl": {"choices": "choices", "target": "answerKey"},
    "options-inside-question.jsonl": {},
    "pandas-list-in-cell.csv": {"choices": "options"},
    "inspect-choices-in-cell.csv": {"input": "input", "target": "target", "choices": "choices"},
    "mmlu-no-header.csv": {"columns": ["question", *"ABCD", "answer"], "choices": [*"ABCD"]},
}
GOLDS = [
    ("pandas-default.json", {}, ["1", "2"]),
    ("q.xlsx", {}, ["4", "7"]),
    ("cp1252.csv", {"encoding": "cp1252"}, ["7", "4"]),
    ("utf16.txt", {"encoding": "utf-16"}, ["7", "4"]),
    ("decimal-comma.tsv", {}, ["0.125", "1.125", "3.5"]),
    ("leading-quote.tsv", {}, ["12", "2"]),
]
REFUSED = [
    ("cp1252.csv", NUMBER, "line 2", "`encoding`"),
    ("utf16.txt", NUMBER, "line 1", "`encoding`"),
    ("decimal-comma-math.csv", {"grader": "math"}, "line 2", "decimal comma"),
    ("stray-quote.tsv", NUMBER, "line 2", "quote"),
    ("excel-dates-math.csv", {"grader": "math"}, "line 2", "as a spreadsheet makes"),
    ("latex-backslash.jsonl", {"grader": "math"}, "line 1", "control character"),
    ("promptfoo.csv", {"target": "__expected", "grader": "span"}, "line 2", "assertion of promptfoo"),
]


@pytest.fixture
def read(load):
    return lambda name, **keys: load(name="t", path=str(FILES / name), **keys).instances


@pytest.mark.parametrize(("name", "keys"), SUMS)
def test_three_sums(read, name, keys):
    instances = read(name, **keys)
    assert [each.gold for each in instances] == ["24", "9", "35"]
    assert instances[2].question == "How many days are in 5 weeks?"
    system = [("system", "Reply with a number.")] * name.startswith("openai")
    assert all([(turn.role, turn.content) for turn in each.history] == system for each in instances)
    assert all(list(each.meta.values()) == ["sums"] * ("strata" in keys) for each in instances)


@pytest.mark.parametrize("name", CHOICES)
def test_three_choices(read, name):
    instances = read(name, **CHOICE, **CHOICES[name])
    assert [each.gold for each in instances] == ["B", "C", "A"]
    assert instances[1].options == {"A": "Four", "B": "Five", "C": "Six", "D": "None"}
    shown = ["A. Four", "B. Five", "C. Six", "D. None"]
    if "inside" not in name:
        shown = ["(A) Four", "(B) Five", "(C) Six", "(D) None"]
    assert list(filter(None, instances[1].question.splitlines()[1:]))[-4:] == shown
    assert instances[1].question.count("Four") == 1


@pytest.mark.parametrize(("name", "keys", "golds"), GOLDS)
def test_numbers(read, name, keys, golds):
    instances = read(name, **NUMBER, **keys)
    assert [each.gold for each in instances] == golds
    assert ("Zoë’s café" in instances[0].question) == ("encoding" in keys)


def test_a_question_that_starts_with_a_quotation_keeps_its_quotes(read):
    assert read("leading-quote.tsv", **NUMBER)[0].question == '"Twelve" means how many?'


def test_a_list_in_a_cell(read):
    (choice,) = read("choices-list.csv", **CHOICE, choices="choices")
    assert (choice.options, choice.gold) == ({"A": "Paris", "B": "Rome"}, "A")
    (span,) = read("span-list.csv", grader="span")
    assert (span.gold, *span.accepted) == ("Paris", "paris, France")


def test_a_sheet_is_chosen_by_name_and_a_date_is_no_number(load, refusal, tmp_path):
    import datetime

    import openpyxl

    book = openpyxl.Workbook()
    for title, answer in [("first", 1), ("Second", 2.5), ("dates", datetime.date(2026, 1, 2))]:
        sheet = book.create_sheet(title)
        sheet.append(["question", "answer"])
        sheet.append(["How many?", answer])
    sheet["B2"].number_format = "d-mmm"
    book.save(tmp_path / "book.xlsx")
    entry = {"name": "t", "path": "book.xlsx", **NUMBER}
    assert [load(**entry, **keys).instances[0].gold for keys in ({}, {"sheet": "second"})] == ["1", "2.5"]
    assert "sheet 'dates', row 2" in str(refusal(**entry, sheet="dates"))
    assert "'first', 'Second'" in str(refusal(**entry, sheet="third"))


@pytest.mark.parametrize(("name", "keys", "line", "cause"), REFUSED)
def test_what_is_ambiguous_or_damaged_is_refused_at_planning(tmp_path, name, keys, line, cause):
    done = acts("plan", job_file(tmp_path, tasks=[{"name": "t", "path": str(FILES / name), **keys}]))
    assert (done.code, len(done.err.splitlines())) == (2, 1)
    assert f"{name}, {line}" in done.err
    assert cause in done.err


def test_a_gold_that_the_grader_cannot_read_is_refused_at_planning(tmp_path, write):
    task = {"name": "t", "path": write("q.csv", "question,answer\na,1\nb,about a dozen\n"), **NUMBER}
    done = acts("plan", job_file(tmp_path, tasks=[task]))
    assert done.code == 2
    assert "q.csv, line 3: the number grader cannot read the gold answer 'about a dozen'" in done.err


def test_the_plan_shows_instances_as_they_were_read(tmp_path):
    task = {"name": "t", "path": str(FILES / "decimal-comma.tsv"), **NUMBER}
    lines = acts("plan", job_file(tmp_path, tasks=[task])).out.splitlines()
    assert any("Was ist 9/8?" in line and "1.125" in line for line in lines)


def test_a_choice_with_no_choices_is_refused(refusal):
    assert "name them in `choices:`" in str(refusal(name="t", path=str(FILES / "leading-quote.tsv"), **CHOICE))

"""A model is told the labels that it must choose from."""

from pathlib import Path

import pytest

from running import acts

ROWS = [
    {"question": "The parcel came late.", "answer": "shipping"},
    {"question": "Charged twice.", "answer": "billing"},
]


@pytest.mark.parametrize("style", ["cot", "direct", "phasepilot"])
def test_the_prompt_lists_the_labels(style):
    job = Path(__file__).parents[1] / "inputs" / "jobs" / "labels-unseen.yaml"
    assert "one of: shipping, billing, account" in acts("plan", job, "--show", "--set", f"prompts.style={style}").out


def test_demonstrations_and_laid_out_passages_have_them_too(load, write):
    rows = [row | {"passage": "A ticket."} for row in ROWS]
    pool = write("pool.jsonl", [{"question": "Lost in the post.", "answer": "shipping", "passage": ""}])
    task = load(name="t", path=write("t.jsonl", rows), pool=pool, context="passage", grader="label")
    assert all(
        one.question.endswith("\nAnswer with one of: billing, shipping") for one in [*task.instances, *task.pool()]
    )
    assert {one.layout[-1] for one in task.instances} == {"LABELS=[billing, shipping]"}


@pytest.mark.parametrize(
    ("question", "listed"),
    [
        ("Is it Valid or INVALID?", False),
        ("Options:\n- valid\n- invalid", False),
        ("Is it invalid?", True),
        ("Is it valid?", True),
    ],
)
def test_a_question_that_names_them_all_stays_as_it_is(load, write, question, listed):
    path = write("t.jsonl", [{"question": question, "answer": "valid"}])
    (one,) = load(name="t", path=path, grader="label", labels=["valid", "invalid"]).instances
    assert one.question == question + "\nAnswer with one of: valid, invalid" * listed


def test_a_benchmark_that_leaves_them_out_gets_them(load, write, tmp_path):
    write("bbh/web_of_lies.json", {"examples": [{"input": "Does Sal tell the truth?", "target": "No"}]})
    (one,) = load(name="bbh", subtask="web_of_lies", data_dir=tmp_path).instances
    assert one.question.endswith("truth?\nAnswer with one of: Yes, No")

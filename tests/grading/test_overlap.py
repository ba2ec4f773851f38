"""F1 of an answer of several spans."""

import json

import pytest

from acts_ray.tasks import load_tasks

GOLD = "Tom Brady and Randy Moss"


@pytest.mark.parametrize("spans", [(), (("Tom Brady", "Randy Moss"),)], ids=["from the text", "from the data"])
@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("Smith and Jones", 0),
        ("Tom Moss and Randy Brady", 0.5),
        ("Randy Moss, Tom Brady", 1),
        ("Tom Brady", 0.5),
        ("Brady and Moss", 2 / 3),
        ("Tom Brady, Randy Moss and Wes Welker", 2 / 3),
    ],
)
def test_spans_are_aligned_and_the_joining_word_earns_nothing(grade, answer, score, spans):
    assert grade("span", f"Answer: {answer}", GOLD, metric="f1", spans=spans).score == pytest.approx(score)


def test_a_span_with_an_and_of_its_own_stays_whole(grade):
    spans = (("Trinidad and Tobago", "Cuba"),)
    gold = "Trinidad and Tobago and Cuba"
    assert grade("span", "Answer: Trinidad and Tobago, Peru", gold, metric="f1", spans=spans).score == 0.5


def test_drop_keeps_its_spans_apart(tmp_path):
    pair = {"question": "Who scored?", "answer": {"number": "", "spans": ["Tom Brady", "Randy Moss"]}}
    (tmp_path / "dev.jsonl").write_text(json.dumps({"passage": "A game.", **pair}))
    (task,) = load_tasks({"name": "drop", "path": "dev.jsonl"}, folder=tmp_path, data_dir=None)
    assert (task.instances[0].gold, task.instances[0].spans) == (GOLD, (("Tom Brady", "Randy Moss"),))

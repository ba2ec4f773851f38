import json

import pytest

from acts_ray.grading.files import grade_file
from acts_ray.support.errors import InputError

ROW = {"id": "a", "grader": "number", "response": r"\boxed{4}", "gold": "4"}


def line(**changes):
    return json.dumps(ROW | changes, ensure_ascii=False).encode()


def test_grades_a_file_as_people_save_it(tmp_path):
    lines = [
        b"\xef\xbb\xbf" + line(gold=4, note="ignored"),
        b"",
        line(id=2, response="It is\u2028 0.00001.", gold=1e-5),
        line(grader="span", response="Answer: Virginia", gold=["Ohio", "West Virginia"]),
        line(grader="choice", response="Answer: blue", gold="B", options=["red", "blue"]),
        line(grader="label", response="Answer: true", gold=True),
        line(gold="many"),
    ]
    (path := tmp_path / "rows.jsonl").write_bytes(b"\r\n".join(lines))
    *rows, faulty = grade_file(path)
    assert rows[0] == {"id": "a", "answer": "4", "correct": True, "correct_strict": True, "score": 1.0}
    assert [tuple(row.values()) for row in rows[1:]] == [
        (2, "0.00001", True, False, 1.0),
        ("a", "Virginia", False, False, pytest.approx(2 / 3)),
        ("a", "B", True, True, 1.0),
        ("a", "true", True, True, 1.0),
    ]
    assert (faulty["correct"], faulty["error"]) == (None, "the gold answer 'many' is not a number")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"{oops", "not valid JSON"),
        (b"[1]", "expected a record"),
        (b'"\xff"', "not UTF-8"),
        (b'{"id": 1, "grader": "math"}', "missing 'response', 'gold'"),
        (line(grader="maths"), "did you mean 'math'"),
        (line(grader="os:getcwd"), "unknown grader"),
        (line(response=None), "'response' should be a string"),
        (line(gold=[]), "'gold'"),
        (line(gold=" "), "'gold'"),
        (line(gold=None), "'gold'"),
        (line(gold=float("nan")), "'gold'"),
        (line(options="ABC"), "'options'"),
    ],
)
def test_a_bad_row_is_named_before_any_is_graded(tmp_path, bad, cause):
    (path := tmp_path / "rows.jsonl").write_bytes(line() + b"\n\n" + bad)
    with pytest.raises(InputError, match=f"rows.jsonl, line 3: .*{cause}"):
        grade_file(path)


def test_a_missing_or_empty_file(tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        grade_file(tmp_path / "rows.jsonl")
    (tmp_path / "rows.jsonl").write_text("\n")
    with pytest.raises(InputError, match="has no rows"):
        grade_file(tmp_path / "rows.jsonl")

"""The gate never compares verdicts that different rules gave."""

import json
import shutil

import pytest

from acts_analysis import AnalysisError, compare_runs
from acts_ray import grading
from running import acts, job_file

GRADER = "def check(response, gold):\n    return {}\n"


def run(folder, out, *options, **changes):
    return acts("run", job_file(folder, **changes), "--local", "--no-report", "--out", folder / out, *options)


def age(run):
    path = run / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"grading_version": grading.VERSION - 1}))


@pytest.mark.parametrize("older", ["old", "new"])
def test_runs_of_two_versions_are_not_compared_until_one_is_graded_again(tmp_path, older):
    assert run(tmp_path, "old").code == 0
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    age(tmp_path / older)
    runs = tmp_path / "old", tmp_path / "new"
    refused = acts("compare", *runs)
    assert refused.code == 3
    assert f"acts grade {tmp_path / older}" in " ".join(refused.out.split())
    with pytest.raises(AnalysisError, match="different versions"):
        compare_runs(*runs)
    assert acts("grade", tmp_path / older).code == 0
    assert acts("compare", *runs).code == 0


def test_an_earlier_night_is_graded_again_before_the_test(tmp_path):
    assert run(tmp_path, "nights", "--nightly").code == 0
    (night,) = (tmp_path / "nights").iterdir()
    age(night.rename(night.with_name("2026-01-01")))
    done = run(tmp_path, "nights", "--nightly")
    assert (done.code, "graded 2026-01-01 again" in done.err) == (0, True)


def test_an_edited_grader_is_no_change_in_the_model(tmp_path):
    (tmp_path / "rows.csv").write_text("question,answer\n" + "".join(f"Is {n} a number?,{n}\n" for n in range(12)))

    def graded_by(verdict, out):
        (tmp_path / "gate_grader.py").write_text(GRADER.format(verdict))
        task = {"name": "mine", "path": "rows.csv", "grader": "gate_grader:check"}
        assert run(tmp_path, out, tasks=[task]).code == 0

    graded_by("True", "old")
    graded_by("not response", "new")
    refused = acts("compare", tmp_path / "old", tmp_path / "new")
    assert (refused.code, "the grader of mine is not the same" in refused.out) == (3, True)
    graded_by("not response", "old")
    assert acts("compare", tmp_path / "old", tmp_path / "new").code == 0

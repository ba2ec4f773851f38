"""After any edit of a job, `samples/` holds just what the report counts, and nothing stored is lost."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from running import acts, all_samples, job_file, samples


def assert_the_manuals_example_gives_the_reports_numbers(run):
    theirs = (
        pl.read_parquet(run / "samples/*.parquet").group_by("task", "label").agg(pl.mean("correct", "total_tokens"))
    )
    assert acts("report", run).code == 0
    ours = pl.read_csv(run / "report/summary.csv").select(
        "task", "label", correct="accuracy", total_tokens="mean_tokens"
    )
    assert_frame_equal(theirs, ours, check_row_order=False)


@pytest.mark.parametrize(
    "edit", [{}, {"seeds": 1}, {"limit": 2}, {"budget.think": 40}, {"methods": "baseline"}], ids=str
)
def test_rows_leave_and_come_back(stored, no_decoding, edit):
    before = all_samples(stored.path)
    for settings in edit, {}:
        stored.resume(**settings)
        assert_the_manuals_example_gives_the_reports_numbers(stored.path)
        assert_frame_equal(all_samples(stored.path), before)


def test_a_reworded_question_counts_once(tmp_path):
    job = job_file(tmp_path, tasks={"name": "t", "path": "t.csv", "grader": "number", "id": "id"})
    for wording in "What is", "Work out":
        (tmp_path / "t.csv").write_text(f"id,question,answer\n1,{wording} 1 + 1?,2\n2,What is 2 + 2?,4\n")
        assert acts("run", "--local", job, "--out", tmp_path / "run", "--no-report").code == 0
    assert (len(samples(tmp_path / "run")), len(all_samples(tmp_path / "run"))) == (12, 18)
    assert_the_manuals_example_gives_the_reports_numbers(tmp_path / "run")


def test_a_retired_sample_can_still_be_shown(stored):
    stored.resume()
    (retired, *_) = pl.read_parquet(stored.path / "retired/samples/*.parquet")["sample_id"]
    assert acts("show", stored.path, retired).code == 0


def test_an_unrelated_job_is_refused(stored, tmp_path, no_decoding):
    before = stored.files()
    (other := tmp_path / "other").mkdir()
    done = acts(
        "run", "--local", job_file(other, name="other", tasks={"name": "dyck", "size": 2}), "--out", stored.path
    )
    name = json.loads(before["manifest.json"])["name"]
    assert done.code == 2 and f"holds the run of the job {name!r}" in done.err
    assert stored.files() == before


def test_a_renamed_job_goes_on(stored, no_decoding):
    assert stored.resume(name="renamed").samples_done == 70

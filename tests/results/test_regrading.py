"""Resuming a run after the grading version has gone up."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis.io.manifest import read_manifest
from acts_ray import grading
from acts_ray.results import rows
from running import acts, samples

pytestmark = pytest.mark.usefixtures("no_decoding")

PART = "samples/part-000000.parquet"


@pytest.fixture
def stored(stored, monkeypatch):
    stored.resume()
    monkeypatch.setattr(grading, "VERSION", grading.VERSION + 1)
    return stored


def current(stored):
    return samples(stored.path).filter(think_budget=64)


def spoil(stored, sample_id):
    """As an older grader might have left it."""
    wrong = pl.when(sample_id=sample_id).then(pl.lit("misread")).otherwise("answer")
    stored.edit(PART, lambda frame: frame.with_columns(answer=wrong))


def test_verdicts_that_stand_are_checked_once_and_not_written(stored, capsys):
    before = stored.files()[PART]
    assert read_manifest(stored.path).grading_version == grading.VERSION - 1
    capsys.readouterr()
    stored.resume()
    assert "stored samples again" in capsys.readouterr().err
    assert (stored.files()[PART], read_manifest(stored.path).grading_version) == (before, grading.VERSION)
    stored.resume()
    assert "stored samples again" not in capsys.readouterr().err


@pytest.mark.parametrize("command", ["run", "grade"])
def test_only_a_row_whose_answer_changes_is_rewritten(stored, command):
    before = current(stored)
    spoil(stored, own := before.filter(pl.col("task").str.starts_with("modarith"))["sample_id"][0])
    given = [stored.job, "--no-report", "--out"] if command == "run" else []
    assert acts(command, *given, stored.path).code == 0
    after = current(stored)
    assert_frame_equal(after.drop("grading"), before.drop("grading"))
    assert after.filter(after["grading"] != before["grading"])["sample_id"].to_list() == [own]


def test_a_check_that_was_cut_short_claims_no_version_and_is_done_again(stored, monkeypatch):
    before = current(stored)
    spoil(stored, before["sample_id"][0])
    with monkeypatch.context() as patch:
        patch.setattr(rows, "grade", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            stored.resume()
    assert read_manifest(stored.path).grading_version is None
    stored.resume()
    assert current(stored)["answer"].equals(before["answer"])


def test_rows_that_missed_the_check_get_it_when_the_job_takes_them_up_again(stored):
    before = current(stored)
    spoil(stored, before.filter(seed=1)["sample_id"][0])
    stored.resume(seeds=1)
    stored.resume()
    assert current(stored)["answer"].equals(before["answer"])

"""A report replaces no file that a report did not write."""

import shutil
from pathlib import Path

import pytest

from running import acts

RESULTS = Path(__file__).parents[1] / "inputs" / "results" / "clustered.csv"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["summary.csv", "index.html", ".report.json"])
def test_a_file_of_the_users_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = acts("report", RESULTS, "--out", tmp_path)
    assert done.code == 2 and f"would replace {name}" in done.err
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_its_own_input_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RESULTS, "summary.csv")
    done = acts("report", "summary.csv", "--out", ".")
    assert done.code == 2 and "which it reads" in done.err
    assert contents(tmp_path) == {tmp_path / "summary.csv": RESULTS.read_bytes()}


def test_an_earlier_report_is_replaced_unless_it_was_edited(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert acts("report", RESULTS, "--out", tmp_path).code == 0
    assert acts("report", RESULTS, "--out", tmp_path, "--cluster", "passage").code == 0
    (tmp_path / "summary.csv").write_text("edited")
    before = contents(tmp_path)
    assert "was changed since the last report" in acts("report", RESULTS, "--out", tmp_path).err
    assert contents(tmp_path) == before and (tmp_path / "notes.txt").read_text() == "mine"


def test_a_link_is_not_written_through(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.csv").symlink_to(tmp_path / "elsewhere.csv")
    assert acts("report", RESULTS, "--out", tmp_path / "out").code == 2
    assert not (tmp_path / "elsewhere.csv").exists()

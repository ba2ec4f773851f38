"""Other harnesses' results, as people save them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import AnalysisError, load_samples, summarize
from running import acts

SAVED = Path(__file__).parents[1] / "inputs" / "results" / "saved"


def summary(path):
    return summarize(load_samples(path))


@pytest.mark.parametrize("path", sorted(SAVED.glob("results-*.csv")), ids=lambda path: path.stem)
def test_a_saved_file_gives_the_clean_one_s_summary(path):
    assert_frame_equal(summary(path), summary(SAVED / "results.csv"))


def test_a_capital_in_a_header_merges_no_models():
    assert summary(SAVED / "capital-model.csv").filter(label="baseline")["accuracy"].to_list() == pytest.approx(
        [0.9, 0.3]
    )
    assert_frame_equal(summary(SAVED / "capital-model.csv"), summary(SAVED / "lower-model.csv"))


def test_lines_may_end_in_a_carriage_return():
    assert len(load_samples(SAVED / "cr-100-rows.csv")) == 100


def test_false_is_no_error():
    samples = load_samples(SAVED / "error-false.csv")
    assert samples["error"].null_count() == len(samples) > 0


def test_a_file_with_no_test_rows_names_its_split(tmp_path):
    assert "their split is not 'test'" in acts("report", SAVED / "split-validation.csv", "--out", tmp_path).out
    refused = acts("recommend", SAVED / "split-validation.csv")
    assert (refused.code, "their split is not 'test'" in refused.err) == (2, True)


def test_a_report_does_not_replace_its_input(tmp_path):
    own = Path(shutil.copy(SAVED / "results.csv", tmp_path / "summary.csv"))
    assert acts("report", own, "--out", tmp_path).code == 2
    assert own.read_bytes() == (SAVED / "results.csv").read_bytes()


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.tsv", "rows.xlsx"])
def test_every_format_gives_the_same_summary(tmp_path, name):
    import openpyxl

    rows, path = pl.read_csv(SAVED / "results.csv"), tmp_path / name
    book = openpyxl.Workbook()
    for row in [rows.columns, *rows.rows()]:
        book.active.append(row)
    writers = {
        ".jsonl": rows.write_ndjson,
        ".json": rows.write_json,
        ".tsv": lambda path: rows.write_csv(path, separator="\t"),
        ".xlsx": book.save,
    }
    writers[path.suffix](path)
    assert_frame_equal(summary(path), summary(SAVED / "results.csv"))


def results_file(folder, *rows):
    path = folder / "results.csv"
    path.write_text("\n".join(["task;instance_id;label;correct", *rows]), encoding="utf-8")
    return path


@pytest.mark.parametrize(("one", "zero"), [("1E+00", "0E+00"), ("1.000000", "-0.0"), ("1,000", "0,0"), ("TRUE", "0")])
def test_a_verdict_may_have_any_notation(tmp_path, one, zero):
    assert load_samples(results_file(tmp_path, f"t;1;a;{one}", f"t;2;a;{zero}"))["correct"].to_list() == [True, False]


@pytest.mark.parametrize("verdict", ["0.5", "1E+01", "-1"])
def test_another_number_is_no_verdict(tmp_path, verdict):
    with pytest.raises(AnalysisError, match="should be true, false, 1 or 0"):
        load_samples(results_file(tmp_path, "t;1;a;1", f"t;2;a;{verdict}"))


@pytest.mark.parametrize("twin", ["base\0", "ba\u200bse", "\x1b[32mbase\x1b[0m"], ids=ascii)
def test_what_does_not_print_splits_no_label(tmp_path, twin):
    refused = acts("report", results_file(tmp_path, "t;1;base;1", f"t;2;{twin};0"), "--out", tmp_path / "report")
    assert (refused.code, "'label' has both" in refused.err) == (2, True)


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    path = results_file(tmp_path, "t;1;Zoë;1", "t;2;Zoë;0")
    command = [sys.executable, "-m", "acts_ray", "report", path, "--out", tmp_path / "report"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert rb"Zo\xeb" in done.stdout

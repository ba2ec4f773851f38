"""Other harnesses' results, as people save them."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import load_samples, summarize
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

"""What holds for every table, whatever its input."""

import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import acts_analysis
from acts_analysis import AnalysisError, coverage, load_samples, read_results, summarize
from acts_analysis.io import samples
from acts_analysis.results import reader
from analysis.made_samples import cell, stack

TABLES = [
    getattr(acts_analysis, name)
    for name in [
        *["summarize", "suite_summary", "coverage", "win_rates", "pass_at_k", "spread", "variance_split", "strictness"],
        *["strata", "token_use", "error_classes", "comparisons", "suite_comparisons", "answers", "frontiers"],
    ]
]


def varied(seed=0, n=110):
    """Two tasks of a suite and a judged one, with every column, and holes."""
    rng = np.random.default_rng(seed)
    cells = []
    for task, metric in (("t", "accuracy"), ("u", "f1"), ("v", "win_rate")):
        for label in ("baseline", "a", "b"):
            correct, size = rng.random((n, 2, 2)) < 0.6, 4 * n
            score = correct.ravel() * (1.0 if metric == "accuracy" else rng.random(size))
            columns = {name: rng.integers(1, 999, size) for name in ("total_tokens", "prompt_tokens", "calls", "steps")}
            columns |= {"latency_s": rng.random(size), "correct_strict": rng.random(size) < 0.5, "error_class": "wrong"}
            columns |= {"error": np.where(rng.random(size) < 0.02, "died", ""), "suite": "" if task == "v" else "s"}
            cells.append(cell(correct, label, task=task, metric=metric, score=score, **columns))
    return stack(*cells).with_columns(meta=pl.format('{{"level": {}}}', pl.col("instance_id") % 3))


@pytest.fixture(scope="module")
def expected():
    results = reader.read_inputs([varied()])
    return [table(results) for table in TABLES]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_row_order_slices_and_format_change_nothing(expected, tmp_path, monkeypatch, suffix):
    for module in (samples, reader):
        monkeypatch.setattr(module, "SLICE", 700)
    path = tmp_path / f"samples.{suffix}"
    getattr(varied().sample(fraction=1, shuffle=True, seed=1), f"write_{suffix}")(path)
    results = read_results(path)
    for table, theirs in zip(TABLES, expected, strict=True):
        assert len(theirs)
        assert_frame_equal(table(results), theirs, check_exact=True)


def test_development_rows_enter_no_table(expected):
    dev = varied(1).with_columns(split=pl.lit("dev"), instance_id=pl.col("instance_id") + 50)
    dev = dev.with_columns(meta=pl.format('{{"level": {}}}', pl.col("instance_id") % 3))
    results = reader.read_inputs([stack(dev, varied().with_columns(split=pl.lit("test")))])
    for table, theirs in zip(TABLES, expected, strict=True):
        assert_frame_equal(table(results), theirs)
    assert_frame_equal(summarize(results.dev), summarize(varied(1)))


@pytest.mark.parametrize(
    "samples",
    [
        varied(n=2).clear(),
        varied(n=2).head(1),
        varied(n=1),
        varied().with_columns(correct=True, correct_strict=True, score=1.0),
        varied(n=3).with_columns(correct=False, score=0.0, total_tokens=0, latency_s=0.0),
        varied(n=2).with_columns(error=pl.lit("died")),
        varied(n=2).with_columns(correct=None, score=None),
        varied(n=2).with_columns(split=pl.lit("dev")),
        varied(n=2).select("task", "instance_id", "label", "correct"),
        varied(n=6).sample(25, seed=0),
        varied(n=3).with_columns(instance_id=pl.format("{}{}", "label", "instance_id")),
        varied(n=3).with_columns(pl.when(pl.col("seed") + pl.col("instance_id") == 0).then("total_tokens")),
        varied(n=3).with_columns(
            seed=pl.format("run {}", "seed"),
            latency_s=float("nan"),
            calls=pl.lit("many"),
            steps=pl.lit([1, 2]),
            prompt=pl.format("What is {}?", "instance_id"),
            prompt_params=pl.lit("[not JSON"),
            think_budget=-1.5,
            group=1,
            key=2,
            samples=3,
            cell=4,
        ),
    ],
)
def test_odd_samples_give_the_usual_columns_and_no_nan(expected, samples):
    results = reader.read_inputs([samples])
    for table, usual in zip(TABLES, expected, strict=True):
        made = table(results)
        assert made.schema == usual.schema, table.__name__
        assert all(column.is_finite().all() for column in made.select(pl.selectors.float())), table.__name__


def test_a_bad_value_is_placed_in_its_file_and_not_its_slice(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "SLICE", 2)
    cell([1] * 5).with_columns(correct=pl.Series(["1", "0", "1", "1", "maybe"])).write_parquet(tmp_path / "x.parquet")
    with pytest.raises(AnalysisError, match=r"x\.parquet: row 5: 'correct'"):
        read_results(tmp_path / "x.parquet")


def test_texts_are_not_read(run):
    path = run.write(run.all_rows(gold="4"))
    group, content = pq.read_metadata(path).row_group(0), bytearray(path.read_bytes())
    for column in map(group.column, range(group.num_columns)):
        if column.path_in_schema.split(".")[0] in ("response", "gold", "candidates", "events"):
            start = column.dictionary_page_offset or column.data_page_offset
            content[start : start + column.total_compressed_size] = b"\xff" * column.total_compressed_size
    path.write_bytes(content)
    assert summarize(read_results(run.path))["accuracy"].item() == 0.625
    with pytest.raises(AnalysisError):
        load_samples(run.path, ["response"])


def test_a_manifest_says_what_was_planned_and_what_each_cell_ran(run):
    run.config |= {"method": "wait", "params": {"n": 2}, "prompt": "cot", "think_budget": 64, "skipped": 1}
    run.manifest["configs"].append(run.config | {"config_id": "d", "split": "dev", "skipped": 0})
    run.manifest["tasks"].append(run.task | {"split": "dev", "instances": ["hash0", "hash9"]})
    run.save()
    dev = [run.row(instance, config_id="d", split="dev") for instance in (0, 9, 1)]
    run.write([run.row(0, correct=False), run.row(1, correct=None), run.row(9), *dev])
    results = read_results(run.path)
    assert results.cells.select("method", "params", "think_budget", "value").rows() == [("wait", '{"n": 2}', 64, 0)]
    counts = coverage(results).select("planned", "samples", "missing", "skipped", "ungraded")
    assert counts.rows() == [(6, 1, 4, 1, 1)]
    assert results.dev.cells.select("n", "missing").rows() == [(2, 2)]
    assert load_samples(run.path, ["split"])["split"].to_list() == ["test", "test", "dev", "dev"]


def test_a_matrix_lines_up_the_instances():
    results = reader.read_inputs([stack(cell([1, 0, 1]), cell([0, 1], "b", instance_id=[3, 1]))])
    assert results.matrix(results.cells).tolist() == [[0, 1]]
    whole = results.matrix(results.cells, common=False)
    np.testing.assert_equal(whole, [[1, np.nan], [0, 1], [1, np.nan], [np.nan, 0]])


def test_importing_the_package_draws_nothing():
    code = "import sys, acts_analysis; assert not {'altair', 'vl_convert', 'scipy.stats'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

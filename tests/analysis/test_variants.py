"""Rows that repeat an instance are seeds only if no setting tells them apart."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from acts_analysis import AnalysisError, load_samples, read_results, summarize
from running import acts

TWO_FILTERS = Path(__file__).parents[1] / "inputs" / "results" / "two-filters.csv"


def repeats(count, n=40, **columns):
    """Each instance `count` times, with each column's values in turn."""
    rows = {"task": "t", "label": "a", "instance_id": np.repeat(np.arange(n), count)}
    rows["correct"] = np.random.default_rng(0).random(n * count) < 0.5
    return pl.DataFrame(rows | {name: np.resize(values, n * count) for name, values in columns.items()})


@pytest.mark.parametrize("command", ["report", "recommend"])
def test_two_filters_are_refused(command, tmp_path):
    done = acts(command, TWO_FILTERS, *["--out", tmp_path] * (command == "report"))
    assert (done.code, len(done.err.splitlines())) == (2, 1)
    assert all(words in done.err for words in ("two-filters.csv", "'filter'", "'flexible' and 'strict'"))


def test_the_advice_sets_them_apart():
    samples = load_samples(TWO_FILTERS).with_columns(label=pl.concat_str("label", "filter", separator=" "))
    assert summarize(samples).select("label", "accuracy").rows() == [("greedy flexible", 0.8), ("greedy strict", 0.2)]


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        (repeats(2, metric=["exact", "fuzzy"]), "metric"),
        (repeats(2, temperature=[0, 0.7]), "temperature"),
        (repeats(2, checkpoint=[1000, 2000]), "checkpoint"),
        (repeats(2, sampler=["", "nucleus"]), "sampler"),
        (repeats(4, seed=[0, 0, 1, 1], scorer=["a", "b"]), "scorer"),
        (repeats(4, draw=[0, 0, 1, 1], scorer=["a", "b"]), "scorer"),
        (repeats(3, pick=["greedy", "vote", "vote"]), "pick"),
        (repeats(2, n=1000, prompt=["cot", "direct"]), "prompt"),
        (repeats(2, scorer=["a", "b"]).filter((pl.col("instance_id") < 9) | (pl.col("scorer") == "a")), "scorer"),
    ],
)
def test_any_setting_is_refused(rows, name, tmp_path):
    rows.write_csv(tmp_path / "theirs.csv")
    rows.write_parquet(tmp_path / "theirs.parquet")
    for given in rows, tmp_path / "theirs.csv", tmp_path / "theirs.parquet":
        with pytest.raises(AnalysisError, match=f"differ in '{name}'"):
            read_results(given)


@pytest.mark.parametrize(
    "rows",
    [
        repeats(4),
        repeats(4, epoch=[1, 2, 3, 4]),
        repeats(2, rng_seed=[42, 1234]),
        repeats(2, seed=["x", "y"], file=["x.json", "y.json"]),
        repeats(4, text=[f"reply {index}" for index in range(160)]),
        *(repeats(count, guess=np.random.default_rng(count).choice(["yes", "no"], 40 * count)) for count in (2, 3, 8)),
    ],
)
def test_repeats_are_averaged(rows, tmp_path):
    rows.write_csv(tmp_path / "theirs.csv")
    assert summarize(read_results(tmp_path / "theirs.csv"))["accuracy"][0] == pytest.approx(rows["correct"].mean())

"""Each sample is listed once, and is set against the right sample of its baseline."""

import numpy as np
import polars as pl
import pytest

from acts_analysis.io import samples as reading
from acts_analysis.report.composition import read_data
from acts_analysis.report.finder import Finder, Query
from acts_analysis.report.options import Options
from running import SIM, run_locally


def finder_of(*paths):
    data = read_data(paths, Options(resamples=100))
    return Finder(data.listing, data.catalog)


@pytest.mark.parametrize("column", ["seed", "ordering"])
@pytest.mark.parametrize(
    ("theirs", "own", "lent"),
    [
        ([42], [42, 43, 44], [0, 0, 0]),
        ([1, 2, 3], [104, 105, 106], [0, 1, 2]),
        ([1, 2, 3], [3, 6, 9], [2, 0, 1]),
        ([5, 9], [9, 5], [1, 0]),
        ([0, 1], [0, 1, 2, 3], [0, 1, 0, 1]),
    ],
)
def test_a_baseline_with_other_seeds_lends_its_own_in_turn(tmp_path, column, theirs, own, lent):
    random = np.random.default_rng(0)
    base, policy = random.random((len(theirs), 40)) < 0.5, random.random((len(own), 40)) < 0.5
    pl.concat(
        pl.DataFrame({"task": "t", "label": label, "instance_id": range(40), column: level, "correct": row})
        for label, levels, rows in (("baseline", theirs, base), ("policy", own, policy))
        for level, row in zip(levels, rows, strict=True)
    ).write_csv(tmp_path / "theirs.csv")
    counts = finder_of(tmp_path / "theirs.csv").search(Query())["counts"]
    assert (counts["lost"], counts["won"]) == ((base[lent] > policy).sum(), (base[lent] < policy).sum())


def test_repeats_with_no_seed_pair_in_order_across_slices(tmp_path, monkeypatch):
    correct = np.random.default_rng(0).random((2, 3, 20)) < 0.5
    label, _, instance = np.indices(correct.shape).reshape(3, -1)
    rows = {"task": "t", "label": np.array(["baseline", "policy"])[label], "instance_id": instance}
    pl.DataFrame(rows | {"correct": correct.ravel()}).write_parquet(tmp_path / "theirs.parquet")
    monkeypatch.setattr(reading, "SLICE", 25)
    assert finder_of(tmp_path / "theirs.parquet").search(Query())["counts"]["lost"] == (correct[0] > correct[1]).sum()


def test_two_runs_that_share_their_ids_keep_their_own_samples(tmp_path):
    for name in "PQ":
        run_locally(SIM | {"models": SIM["models"][0] | {"name": name}}, out=tmp_path / name, report=False)
    finder = finder_of(tmp_path / "P", tmp_path / "Q")
    for name in "PQ":
        found = finder.search(Query(choices={"model": name, "method": "n_spike"}))["samples"]
        ids = [each[key] for each in found[:3] for key in ("sample_id", "baseline_id")]
        assert (len(found), {finder.open(each)["sample"]["model"] for each in ids}) == (24, {name})

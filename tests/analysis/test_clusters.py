import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import answers, frontiers, read_results, recommend
from analysis.made_samples import cell, first, stack
from running import acts
from simulated_passages import ACCURACY, coverage, passages

CLUSTERED = Path(__file__).parents[1] / "inputs" / "results" / "clustered.csv"


def test_the_report_resamples_passages(tmp_path):
    done = acts("report", CLUSTERED, "--cluster", "passage", "--out", tmp_path)
    assert done.code == 0
    row = pl.read_csv(tmp_path / "summary.csv").row(0, named=True)
    assert (row["accuracy"], row["ci_low"], row["ci_high"]) == pytest.approx((0.5, 0.2, 0.8), abs=0.03)
    assert pl.read_csv(tmp_path / "answer.csv").select("best_low", "best_high").row(0) == (
        row["ci_low"],
        row["ci_high"],
    )


@pytest.mark.parametrize("command", ["report", "recommend"])
def test_an_unknown_column_is_refused(command, tmp_path):
    done = acts(command, CLUSTERED, "--cluster", "pasage", *["--out", tmp_path] * (command == "report"))
    assert done.code == 2 and "cannot cluster by 'pasage'" in done.err


@pytest.mark.parametrize("sizes", [[10] * 12, [4] * 120, [2] * 30 + [20] * 6], ids=["few", "many", "uneven"])
def test_intervals_cover_only_if_clusters_are_kept_whole(sizes):
    samples = passages(sizes, runs=300)
    accuracy, difference, alarms = coverage(samples, "passage")
    assert 0.93 <= accuracy <= 0.99 and difference >= 0.92 and alarms <= 0.08
    assert coverage(samples, None)[0] < 0.86


def test_a_recommendation_covers_only_if_clusters_are_kept_whole():
    samples = passages([10] * 15, runs=60)
    covers = pl.lit(ACCURACY).is_between("value_low", "value_high").mean()
    assert recommend(samples, max_tokens=200, cluster="passage").select(covers).item() >= 0.9
    assert recommend(samples, max_tokens=200).select(covers).item() < 0.8


def test_copies_of_a_question_are_no_more_evidence(tmp_path):
    once = stack(cell(first(30, 40), "baseline", total_tokens=200), cell(first(30, 40), "cheap", total_tokens=100))
    once = once.with_columns(passage="instance_id", total_tokens=pl.col("total_tokens") + pl.col("instance_id"))
    copies = pl.concat(once.with_columns(pl.col("instance_id") + 100 * copy) for copy in range(25))
    copies.write_csv(tmp_path / "copies.csv")

    def recommended(*options):
        return json.loads(acts("recommend", tmp_path / "copies.csv", "--json", *options).out)["recommendations"][0]

    alone, together = recommend(once).row(0, named=True), recommended("--cluster", "passage")
    assert (recommended()["verdict"], together["verdict"]) == ("clear", "cannot tell")
    for name in "value_low", "value_high", "ci_low", "ci_high", "spent_low", "spent_high":
        assert together[name] == pytest.approx(alone[name], rel=0.06)
    assert together["more_instances"] == pytest.approx(25 * alone["more_instances"], rel=0.1)

    results = read_results(copies, cluster="passage")
    assert frontiers(results)["ci_low"].to_list() == pytest.approx(frontiers(once)["ci_low"].to_list(), abs=0.02)


def test_the_answer_needs_enough_clusters():
    samples = stack(cell(first(800, 1000), "best", total_tokens=200), cell(first(799, 1000), "near", total_tokens=100))
    samples = samples.with_columns(passage=pl.col("instance_id") // 50)
    assert answers(samples)["verdict"][0] == "cheaper"
    assert answers(read_results(samples, cluster="passage"))["verdict"][0] == "cannot tell"


def test_order_changes_nothing():
    samples = passages([3] * 8 + [9] * 2, runs=3)
    shuffled = samples.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(recommend(samples, cluster="passage"), recommend(shuffled, cluster="passage"), check_exact=True)


def test_one_cluster_cannot_be_held_out():
    row = recommend(passages([50], runs=1), cluster="passage").row(0, named=True)
    assert (row["label"], row["verdict"]) == (None, "no data") and "share 1 cluster" in row["reason"]

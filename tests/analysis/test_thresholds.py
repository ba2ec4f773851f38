import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal
from scipy.optimize import curve_fit
from scipy.stats import bootstrap

from acts_analysis import AnalysisError, curves, read_results, summarize
from acts_analysis.results.reader import as_results
from simulated_sweeps import GRID, exact, noisy, prompted, sigmoid, write_run

STEP = [0.1, 0.1, 0.2, 0.5, 0.8, 0.9, 0.9]
LN2 = np.log(2)
TABLES = [
    curves.demo_curves,
    curves.thresholds,
    curves.threshold_shifts,
    curves.threshold_estimators,
    curves.threshold_subgrids,
    curves.threshold_criteria,
]


def found(rows):
    return curves.thresholds(rows).row(0, named=True)


def test_a_curve_worked_by_hand():
    rows = exact(STEP, 500)
    row = found(rows)
    assert curves.demo_curves(rows)["chi"].to_list() == pytest.approx(np.array([0, 1, 4, 6, 4, 1, 0]) / 20 / LN2)
    assert (row["n_c"], row["chi_max"], row["gap"]) == (8, pytest.approx(0.3 / LN2), pytest.approx(0.8))
    # 0.26 is a fifth of the way from 4 to 8, and 0.74 four fifths from 8 to 16.
    assert (row["width"], row["width_on_grid"]) == (pytest.approx(1.6), 1)
    assert (row["threshold_like"], row["paper_threshold_like"], row["near_edge"]) == (True, True, False)
    documented = "model task label n_c n_c_low n_c_high chi_max width gap threshold_like reason"
    assert " ".join(list(row)[:11]) == documented


def test_an_uneven_grid_gets_the_vertex_of_its_parabola():
    grid, curve = np.array([1, 3, 4, 10, 12, 50]), np.array([0.1, 0.15, 0.2, 0.7, 0.8, 0.85])
    x = np.log(grid)
    a, b, _ = np.polyfit(x[2:5], (curve[3:6] - curve[1:4]) / (x[3:6] - x[1:4]), 2)
    assert found(exact(curve, grid=grid))["n_c"] == pytest.approx(np.exp(-b / 2 / a))


def test_the_interval_is_scipys_paired_one_widened_by_five_percent():
    rows = noisy(sigmoid(7), 400, correlation=0.6, seeds=2)
    means = rows.pivot("demos", index="instance_id", values="correct", aggregate_function="mean").drop("instance_id")

    def n_c(*columns):
        chi = np.gradient([column.mean() for column in columns])
        at = chi.argmax()
        return 2 ** (at + (chi[at - 1] - chi[at + 1]) / 2 / (chi[at - 1] - 2 * chi[at] + chi[at + 1]))

    low, high = bootstrap(
        means.to_numpy().T, n_c, paired=True, method="percentile", n_resamples=3000, rng=0
    ).confidence_interval
    row = curves.thresholds(rows, resamples=3000).row(0, named=True)
    assert (row["n_c_low"], row["n_c_high"]) == pytest.approx((0.95 * low, 1.05 * high), rel=0.015)


@pytest.mark.parametrize("noise", [{}, {"correlation": 0.5, "seeds": 2}])
def test_planted_thresholds_are_recovered(noise):
    truth = np.geomspace(4, 16, 60)
    table = curves.thresholds(noisy([sigmoid(n_c) for n_c in truth], 500, seed=1, **noise))
    assert ((table["n_c"] / truth - 1).abs() <= 0.15).mean() >= 0.9
    assert ((table["n_c_low"] <= truth) & (table["n_c_high"] >= truth)).mean() >= 0.93
    assert table["threshold_like"].mean() >= 0.9


@pytest.mark.parametrize("truth", [1.5, 2, 3, 22, 30, 34, 45])
def test_a_threshold_near_the_edge_is_recovered(truth):
    table = curves.thresholds(noisy(np.tile(sigmoid(truth), (40, 1)), 500, seed=2))
    assert (table["n_c"] / truth - 1).abs().fill_null(np.inf).median() < 0.1
    assert ((table["n_c_low"].fill_null(0) <= truth) & (table["n_c_high"].fill_null(np.inf) >= truth)).mean() >= 0.9


def test_a_threshold_beyond_the_grid_has_an_open_bound():
    row = found(exact(sigmoid(100), 2000))
    assert (row["n_c_high"], row["paper_n_c"], row["threshold_like"]) == (None, 64, False)
    assert row["n_c_low"] > 32 and "extend it up to" in row["advice"]


def test_what_rests_on_n_c_takes_the_unbiased_one():
    rows = pl.concat([prompted(sigmoid(34), "cot", 1000), prompted(sigmoid(8.5), "phasepilot", 1000)])
    assert curves.threshold_shifts(rows)["shift"].item() == pytest.approx(0.25, rel=0.1)
    assert curves.choose_demos(rows)["n_c"].to_list() == pytest.approx([34, 8.5], rel=0.1)
    deep = [prompted(sigmoid(5 * depth), "cot", 1000, task=f"t(depth={depth})") for depth in (5, 6, 7, 8)]
    assert curves.scaling_fits(pl.concat(deep))["c"].item() == pytest.approx(5, rel=0.05)


def test_a_shift_is_against_the_baseline_of_the_same_budget():
    planted = {("cot", 512): 16, ("cot", 2048): 8, ("phasepilot", 2048): 4, ("phasepilot", 4096): 4}
    rows = pl.concat(prompted(sigmoid(n_c), style, 500, k=k) for (style, k), n_c in planted.items())
    shifts = curves.threshold_shifts(rows).filter(pl.col("label").str.contains("phasepilot"))
    assert shifts.select("label", "baseline", "shift").rows() == [
        (
            "baseline phasepilot prompt=2048 answer=256",
            "baseline cot prompt=2048 answer=256",
            pytest.approx(0.5, rel=0.05),
        )
    ]


@pytest.mark.parametrize("slope", [12, 100])
def test_the_interval_covers_a_rise_that_fits_within_one_step(slope):
    truth = np.geomspace(4.1, 15.5, 30)
    table = curves.thresholds(noisy([sigmoid(n_c, slope) for n_c in truth], 500, correlation=1.0), resamples=200)
    assert ((table["n_c_low"] <= truth) & (table["n_c_high"] >= truth)).mean() >= 0.93
    assert (table["n_c_high"] / table["n_c_low"]).max() < 2.2


def test_a_shift_between_two_steps_is_only_known_to_the_grid():
    rows = [exact(sigmoid(n_c, 100), label=label) for label, n_c in (("cot", 4.5), ("later", 15))]
    shift = curves.threshold_shifts(pl.concat(rows)).row(0, named=True)
    assert shift["shift"] == pytest.approx(2)
    assert shift["shift_low"] < 1.1 < 15 / 4.5 < shift["shift_high"]


@pytest.mark.parametrize(
    ("curve", "n"),
    [
        (np.full(7, 0.5), 30),
        (0.2 + 0.04 * np.log2(GRID), 100),
        (0.9 - 0.7 * np.exp(-GRID / 3), 500),
        (0.2 + 0.2 * np.minimum(np.log2(GRID), 3), 500),
    ],
    ids=["flat", "log-linear", "saturating", "levels off"],
)
def test_other_shapes_are_not_called_thresholds_though_the_papers_rules_pass_them(curve, n):
    table = curves.thresholds(noisy([curve] * 80, n, seed=2), resamples=300)
    assert table["threshold_like"].mean() <= 0.05 < table["paper_threshold_like"].mean()


def test_a_line_that_levels_off_exactly_at_a_count_is_no_threshold_however_small_the_noise():
    rows = noisy([0.2 + 0.3 * np.minimum(np.log2(GRID), 2)] * 40, 500, seed=2, correlation=1.0)
    assert curves.thresholds(rows, resamples=300)["threshold_like"].mean() <= 0.05


@pytest.mark.parametrize(
    ("rows", "reason", "paper"),
    [
        (exact([0.1, 0.1, 0.9, 0.9], grid=GRID[:4]), "needs 5 counts", True),
        (exact([0.1, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9]), "at the edge", True),
        (exact([0.1, 0.1, 0.1, 0.9, 0.9, 0.1, 0.1]), "the gap is not above zero", True),
        (exact(0.9 - 0.7 * np.exp(-GRID / 3), 500), "a saturating curve is not rejected", True),
        (exact([0, 0, 0, 1, 1, 1, 1], 19), "need 20 instances", True),
        (exact(sigmoid(8, slope=1.5), 500), "doublings of N, over 2", False),
        (exact(np.linspace(0.2, 0.8, 7), 500), "1.00 times its mean", False),
        (exact([0.1, 0.1, 0.3, 0.3, 0.3, 0.5, 0.5], 100), "of resamples move the peak", False),
        (exact(np.ones(7)), "the curve is flat", False),
        (exact(np.linspace(0.8, 0.2, 7)), "nowhere above zero", False),
        (exact([0.1, 0.5, 0.9], grid=[0, 1, 2]), "the curve has 2", False),
    ],
)
def test_each_objection_is_stated(rows, reason, paper):
    row = found(rows)
    assert reason in row["reason"]
    assert (row["threshold_like"], row["paper_threshold_like"]) == (False, paper)


def test_the_test_of_a_line_holds_its_level():
    p = curves.thresholds(noisy([0.2 + 0.07 * np.log2(GRID)] * 100, 200, correlation=0.5), resamples=200)["p_line"]
    assert (p <= 0.05).mean() <= 0.1
    assert 0.35 < p.median() < 0.65


def test_a_peak_near_the_edge_is_flagged_with_the_sigmoid_and_advice():
    row = found(exact(sigmoid(20, grid=GRID[:6]), 1000, grid=GRID[:6]))
    assert (row["paper_n_c"], row["near_edge"], row["threshold_like"]) == (32, True, False)
    assert [row["n_c"], row["sigmoid_n_c"]] == pytest.approx([20, 20], rel=0.03)
    assert "extend it up to 128" in row["advice"]
    assert "extend it down to 4" in found(exact([0.2, 0.4, 0.8, 0.9, 0.9], grid=8 * GRID[:5]))["advice"]


def test_zero_and_cut_counts_are_shown_but_kept_out(tmp_path):
    clean = found(prompted(STEP, "cot"))
    grid = [0, *GRID, 128, 256]
    rows = prompted([0.9, *STEP, 0, 0], "cot", grid=grid, overflow="skip").with_columns(
        demos_used=pl.col("demos").clip(0, 200)
    )
    rows = rows.filter((pl.col("demos") != 128) | (pl.col("instance_id") != "3"))
    run = write_run(tmp_path / "run", rows, skipped=(pl.col("demos") == 128).cast(int))
    for samples in (rows, read_results(run)):
        assert found(samples) == clean | {"label": rows["label"][0], "left_out": "128 256"}
        assert curves.demo_curves(samples).drop_nulls("left_out").select(
            "demos", "accuracy", "chi", "left_out"
        ).rows() == [
            (0, 0.9, None, "no demonstrations"),
            (128, 0, None, "prompts were skipped"),
            (256, 0, None, "demonstrations were dropped"),
        ]
    assert found(prompted(STEP, "cot", overflow="shorten"))["grid"] == clean["grid"]


def test_counts_with_few_results_are_kept_out_and_others_match_the_summary():
    rows = noisy(sigmoid(8), 200).sample(fraction=0.9, seed=0)
    rows = rows.filter((pl.col("demos") != 64) | (pl.col("instance_id").cast(int) < 5))
    rows = rows.with_columns(error=pl.when(pl.col("demos") == 1).then(pl.lit("out of memory")))
    points = curves.demo_curves(rows)
    assert points["left_out"].to_list() == ["no results", *[None] * 5, "under half of the instances"]
    shared = ["demos", "n", "accuracy", "ci_low", "ci_high"]
    assert_frame_equal(points.select(shared), summarize(rows).select(shared))
    assert found(rows)["n_c_low"] < 8 < found(rows)["n_c_high"]


def test_development_rows_and_single_counts_make_no_curve():
    rows = pl.concat([exact(STEP, split="dev"), exact([0.5], grid=[8], split="test")])
    assert all(table(rows).is_empty() and table(rows).width for table in TABLES)


def test_shifts_are_paired():
    one = noisy(sigmoid(6), 300, seed=3)
    later = one.with_columns(pl.col("demos") * 2, label=pl.lit("later"))
    shift = curves.threshold_shifts(pl.concat([one, later])).row(0, named=True)
    # The same verdicts at twice the count: every resample gives 2, and only the allowance for the grid remains.
    assert (shift["label"], shift["baseline"], shift["reason"]) == ("later", "cot", None)
    assert [shift[name] for name in ("shift", "shift_low", "shift_high")] == pytest.approx([2, 1.9, 2.1])
    fewer = curves.threshold_shifts(pl.concat([one, later.filter(pl.col("instance_id") != "0")]), "later")
    assert fewer.select("label", "shift_low", "shift_high").row(0) == ("cot", *[pytest.approx(0.5, rel=0.07)] * 2)
    with pytest.raises(AnalysisError, match="a label or its beginning, got 'typo'"):
        curves.threshold_shifts(one, "typo")


def test_a_shift_is_against_the_plainer_prompt_and_states_its_doubts():
    rows = [prompted(STEP, "cot"), prompted(STEP, "phasepilot"), prompted(np.ones(7), "direct")]
    rows += [prompted(sigmoid(8, slope=1), "phasepilot", ablation="no_state")]
    table = curves.threshold_shifts(pl.concat(rows)).select(
        pl.col("label", "baseline").str.extract(r" (\S+) "), "reason"
    )
    assert table.rows() == [
        ("direct", "cot", "the label has no N_c: the curve is flat"),
        ("phasepilot", "cot", None),
        ("phasepilot(ablation=no_state)", "phasepilot", "the label may have N_c beyond the grid"),
    ]


def test_other_estimators_agree_and_the_sigmoids_error_is_its_spread():
    table = curves.threshold_estimators(noisy([sigmoid(6.5)] * 60, 500, correlation=0.5), resamples=300)
    medians = dict(table.group_by("estimator").agg(pl.median("n_c")).rows())
    assert medians == pytest.approx({"peak": 6.5, "smoothed": 6.5, "sigmoid": 6.5, "change point": 32**0.5}, rel=0.07)
    assert table.filter(estimator="change point").select("n_c_low", "n_c_high").unique().rows() == [(4, 8)]
    fits = table.filter(estimator="sigmoid")
    assert (fits["n_c_high"] / fits["n_c"]).log().median() == pytest.approx(1.96 * fits["n_c"].log().std(), rel=0.25)


def test_the_sigmoid_is_the_least_squares_one():
    curve = [0.22, 0.18, 0.31, 0.55, 0.83, 0.8, 0.86]
    best, _ = curve_fit(lambda _, *values: sigmoid(*values), GRID, curve, [8, 4, 0.2, 0.8])
    row = found(exact(curve))
    assert [row[f"sigmoid_{name}"] for name in ("n_c", "slope", "floor", "ceiling")] == pytest.approx(best, rel=1e-2)


def test_a_subgrid_gives_what_that_grid_alone_would():
    rows = noisy(sigmoid(7), 100)
    table = curves.threshold_subgrids(rows)
    assert table["grid"].to_list()[-3:] == ["1 2 4 8 16 64", "1 2 4 8 16 32", "1 4 16 64"]
    for grid, n_c in table.select("grid", "n_c").rows():
        assert n_c == found(rows.filter(pl.col("demos").is_in([int(count) for count in grid.split()])))["n_c"]


def test_moved_criteria_change_only_the_verdicts_near_them():
    changed = curves.threshold_criteria(exact(STEP, 500)).filter("changed")  # its width is 1.6
    assert changed.select("criterion", "factor").rows() == [("all", 1.25), ("width", 0.75)]
    assert not curves.threshold_criteria(exact(sigmoid(6, slope=8), 500))["changed"].any()


def test_row_order_and_the_split_into_files_change_nothing(tmp_path):
    rows = noisy([sigmoid(5), sigmoid(11)], 60, seeds=3).with_columns(label="task", task=pl.lit("t"))
    rows.write_parquet(tmp_path / "whole.parquet")
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0)
    for label, part in enumerate(shuffled.partition_by("label")):
        part.write_csv(tmp_path / f"{label}.csv")
    whole, split = read_results(tmp_path / "whole.parquet"), read_results([tmp_path / "1.csv", tmp_path / "0.csv"])
    for table in TABLES:
        assert len(table(whole))
        assert_frame_equal(table(whole), table(split), check_exact=True)


points = st.dictionaries(st.sampled_from([0, 1, 2, 3, 4, 8, 9, 16, 64, 5000]), st.floats(0, 1), min_size=1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(points, points, st.sampled_from([1, 2, 25]))
@pytest.mark.filterwarnings("error")
def test_any_curves_give_finite_figures_or_a_reason(one, other, n):
    pairs = (("a", one), ("b", other))
    rows = pl.concat(exact(list(own.values()), n, grid=list(own), label=label) for label, own in pairs)
    results = as_results(rows)
    for table in TABLES:
        assert all(column.is_finite().all() for column in table(results, resamples=100).select(pl.col(pl.Float64)))
    for row in curves.thresholds(results, resamples=100).iter_rows(named=True):
        assert row["reason"]
        assert row["n_c_low"] is None or row["n_c_low"] < row["n_c"] < row["n_c_high"]
        assert n >= 20 or not row["threshold_like"]

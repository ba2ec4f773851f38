"""Models are compared with a baseline model: planted changes come back, and nothing else is reported as one."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

from acts_analysis import AnalysisError, curves, model_comparisons, model_summary, read_results
from analysis.made_samples import cell, first, stack
from simulated_checkpoints import checkpoints
from simulated_sweeps import GRID, exact, noisy, prompted, sigmoid, write_run

TRAINED = {"step-500": (8, 1000), "step-1000": (8, 1000), "step-2000": (4, 700)}
CLAIMS = ["better", "worse", "shorter", "longer", "lower", "higher"]


def by_model(table):
    return {row["model"]: row for row in table.to_dicts()}


def failing(samples, where):
    """As a run records a failure that spent nothing."""
    lost = pl.when(~where).then(pl.col("correct", "think_tokens", "total_tokens"))
    return samples.with_columns(lost, error=pl.when(where).then(pl.lit("out of memory")))


def test_planted_changes_come_back_against_the_first_model_in_natural_order():
    results = read_results(checkpoints(TRAINED))
    changes, shifts = by_model(model_comparisons(results, pooled=True)), by_model(curves.model_shifts(results))
    assert list(changes) == list(shifts) == ["step-1000", "step-2000"]
    same, trained = changes.values()
    assert (trained["baseline_model"], trained["configurations"], trained["n"]) == ("step-500", 7, 300)
    assert trained["ci_low"] < (sigmoid(4) - sigmoid(8)).mean() < trained["ci_high"]
    assert -0.35 < trained["thinking_low"] < -0.3 < trained["thinking_high"] < -0.25
    assert trained["tokens_low"] < 800 / 1100 - 1 < trained["tokens_high"]
    verdicts = ["verdict", "tokens_verdict", "thinking_verdict"]
    assert [trained[name] for name in verdicts] == ["better", "shorter", "shorter"]
    assert not any(same[name] in CLAIMS for name in verdicts)
    assert 0.35 < shifts["step-2000"]["shift_low"] < 0.5 < shifts["step-2000"]["shift_high"] < 0.7
    assert [row["verdict"] for row in shifts.values()] == ["cannot tell", "lower"]


def test_a_named_baseline_turns_the_comparison_round():
    samples = checkpoints({f"/ckpt/{name}": truth for name, truth in TRAINED.items()})
    assert set(curves.model_shifts(samples, "step-2000")["verdict"]) == {"higher"}
    assert set(model_comparisons(samples, "/ckpt/step-2000")["thinking_verdict"]) == {"longer"}


@pytest.mark.parametrize(("name", "message"), [("b/step", "a model, got 'b/step'"), ("step-1", "could be any")])
def test_a_baseline_names_one_model(name, message):
    samples = stack(cell([True], model="a/step-1"), cell([True], model="b/step-1"))
    with pytest.raises(AnalysisError, match=message):
        model_comparisons(samples, name)


def test_many_equal_models_raise_few_false_alarms():
    results = read_results(checkpoints({f"step-{step}": (8, 1000) for step in range(8)}, 100, tasks=20))
    pooled, each = (model_comparisons(results, pooled=pooled, resamples=100) for pooled in (True, False))
    assert (each["p"] <= 0.05).sum() > 10  # so it is the correction that keeps them out
    found = [(table, name) for table in (pooled, each) for name in ("verdict", "thinking_verdict")]
    for table, name in [*found, (curves.model_shifts(results, resamples=200), "verdict")]:
        assert table.filter(pl.col(name).is_in(CLAIMS))["task"].n_unique() <= 3


def test_tokens_get_a_paired_t_test_on_the_shared_instances():
    old, new = np.random.default_rng(0).integers(50, 150, (2, 40))
    rows = [cell(first(20, 40), model="a", total_tokens=old), cell(first(20, 30), model="b", total_tokens=new[:30])]
    (row,) = model_comparisons(stack(*rows)).to_dicts()
    assert (row["n"], row["baseline_tokens"]) == (30, pytest.approx(old[:30].mean()))
    assert row["tokens_change"] == pytest.approx(new[:30].sum() / old[:30].sum() - 1)
    assert row["tokens_p_holm"] == pytest.approx(ttest_rel(new[:30], old[:30]).pvalue)
    assert row["thinking"] is row["thinking_verdict"] is None


def test_a_change_in_a_few_clusters_is_no_evidence():
    passage = np.arange(200) // 20
    old = cell(passage < 5, model="a", total_tokens=100, passage=passage)
    samples = stack(old, cell(passage < 7, model="b", total_tokens=np.where(passage < 2, 50, 100), passage=passage))
    for cluster, verdicts in (None, ("better", "shorter")), ("passage", ("cannot tell", "cannot tell")):
        table = model_comparisons(read_results(samples, cluster=cluster), pooled=True)
        assert table.select("verdict", "tokens_verdict").row(0) == verdicts


def test_a_model_that_crashes_on_long_traces_does_not_think_less():
    samples = checkpoints({"a": (8, 1000), "b": (8, 1000)}, grid=[8])
    row = model_comparisons(failing(samples, (pl.col("model") == "b") & (pl.col("think_tokens") > 1500))).to_dicts()[0]
    assert row["failed"] > 30 and row["delta"] < 0 and row["thinking_verdict"] != "shorter"


def test_one_failure_does_not_hide_a_saving():
    samples = failing(checkpoints(TRAINED, grid=[8]), (pl.col("model") == "step-2000") & (pl.col("instance_id") == 0))
    row = by_model(model_comparisons(samples))["step-2000"]
    assert (row["failed"], row["thinking_verdict"]) == (1, "shorter")


def test_a_baselines_failures_are_no_gain_and_lower_no_threshold():
    samples = checkpoints({"a": (4, 1000), "b": (4, 1000)})
    samples = failing(samples, (pl.col("model") == "a") & pl.col("demos").is_in([4, 8]) & (pl.col("instance_id") > 90))
    (row,), (shift,) = model_comparisons(samples, pooled=True).to_dicts(), curves.model_shifts(samples).to_dicts()
    assert row["baseline_failed"] == 418 and abs(row["delta"]) < 0.04 and row["verdict"] != "better"
    assert shift["shift_high"] < 1 and shift["verdict"] == "cannot tell"
    assert "the baseline has failed or absent samples" in shift["reason"]


def test_an_unfinished_run_is_not_called_shorter(tmp_path):
    lengths = np.random.default_rng(0).integers(100, 900, 400)
    rows = [prompted([0.5], "cot", 200, grid=[2]).with_columns(model=pl.lit(name)) for name in "ab"]
    run = write_run(tmp_path, pl.concat(rows).with_columns(total_tokens=lengths))
    (part,) = (run / "samples").glob("*")
    pl.read_parquet(part).filter((pl.col("model") == "a") | (pl.col("total_tokens") < 400)).write_parquet(part)
    (row,) = model_comparisons(read_results(run)).to_dicts()
    assert row["tokens_high"] < 0 and row["tokens_verdict"] == "cannot tell"
    assert row["absent"] == 200 - row["n"] and "missing" in row["reason"]


def test_no_shift_is_claimed_of_a_curve_that_is_no_threshold():
    saturating = 0.8 * (1 - np.exp(-GRID / 4))
    samples = pl.concat([exact(sigmoid(16), 500, model="a"), exact(saturating, 500, model="b")])
    (row,) = curves.model_shifts(samples).to_dicts()
    assert row["shift"] < 0.5 and (row["verdict"], row["reason"]) == ("cannot tell", "the model shows no threshold")


def test_only_the_same_label_and_count_pair_unless_each_model_chose_its_count():
    auto = {"label": "auto", "prompt_params": json.dumps({"demos": "auto"})}
    old = [cell([True], model="a", demos=2), cell([True], model="a", demos=8, **auto)]
    new = [cell([True], model="b", demos=4), cell([True], "other", model="b", demos=2)]
    table = model_comparisons(stack(*old, *new, cell([True], model="b", demos=4, **auto)))
    assert table.select("label", "demos", "baseline_demos").rows() == [("auto", 4, 8)]


def test_files_come_as_given_unless_a_shell_sorted_them(tmp_path):
    for name in "step-10", "step-2", "tuned":
        cell([True], model=name).write_csv(tmp_path / f"{name}.csv")
    for paths, order in [
        (sorted(tmp_path.iterdir()), ["step-2", "step-10", "tuned"]),
        ([tmp_path / "tuned.csv", tmp_path / "step-2.csv"], ["tuned", "step-2"]),
    ]:
        assert model_summary(read_results(paths))["model"].to_list() == order


def test_the_summary_has_each_styles_gain_on_the_counts_that_all_models_ran():
    def model(name, cot, phasepilot):
        rows = [
            prompted(curve, style, grid=GRID[: len(cot)]) for style, curve in (("cot", cot), ("phasepilot", phasepilot))
        ]
        return pl.concat(rows).with_columns(model=pl.lit(name))

    table = model_summary(
        pl.concat([model("70B", [0.5, 0.7, 0.9], [0.6, 0.8, 0.9]), model("8B", [0.2, 0.4], [0.5, 0.7])])
    )
    assert table["model"].to_list() == ["8B", "8B", "70B", "70B"] and set(table["demos"]) == {"1 2"}
    assert table["value"].to_list() == pytest.approx([0.3, 0.6, 0.6, 0.7])
    gains = table.drop_nulls("gain")
    assert gains["gain"].to_list() == pytest.approx([0.3, 0.1]) and set(gains["baseline"]) == {
        "baseline cot answer=256"
    }


def test_one_model_gives_empty_tables():
    samples = checkpoints({"a": (8, 1000)}, 30)
    assert model_comparisons(samples).is_empty() and curves.model_shifts(samples).is_empty()


def test_no_end_of_an_interval_of_n_c_lies_outside_the_grid():
    truths = [sigmoid(n_c) for n_c in (0.5, 1, 1.3, 2, 50, 64, 100)] + [np.full(len(GRID), 0.5)] * 5
    table = curves.thresholds(noisy(np.array(truths * 2), 100), resamples=100)
    ends = pl.concat([table["n_c_low"], table["n_c_high"]])
    assert ends.count() > 10 and ends.min() >= 1 and ends.max() <= 64

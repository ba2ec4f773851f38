"""Whole runs, through real Ray and real Parquet, on the simulator."""

import json
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_analysis.io.schemas import SAMPLES
from acts_ray.methods.registry import METHODS
from running import SIM, acts, job_file, samples, trace_tokens

pytestmark = pytest.mark.usefixtures("ray_cluster")

SWEEP = {
    "methods": [*METHODS, {"name": "fork", "min_score": 4, "threshold": 0.02}, {"name": "n_spike", "watch": "eos"}],
    "prompts": [{"style": "cot", "demos": [0, 2]}],
    "budget": {"think": [30, 60], "answer": 48},
    "orderings": 3,
}


@pytest.fixture(scope="module")
def sweep(ray_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    result = acts("run", job_file(folder, **SWEEP), "--out", folder / "run")
    assert result.code == 0, result.err
    return folder / "run", result


def test_a_run_leaves_what_was_planned(sweep):
    run, result = sweep
    planned = json.loads(acts("plan", run.parent / "job.yaml", "--json").out)
    rows = samples(run)
    # No demonstrations have one ordering, and two have two.
    assert (planned["samples"], planned["units"]) == (len(rows), rows["unit_id"].n_unique()) == (1764, 72)
    assert rows.columns == SAMPLES.names
    assert rows["total_tokens"].sum() <= planned["max_tokens"]
    assert rows["prompt_tokens"].max() == planned["longest_prompt"]
    assert rows["label"].n_unique() == 49
    assert rows["correct"].equals(rows["answer"].eq_missing(rows["gold"]))
    assert 0 < rows["correct"].sum() < len(rows)
    assert "1,764/1,764 samples" in result.err
    assert re.search(r"tokens saved by sharing \| [\d.]+ s, and [\d.]+ s to load", result.err)
    assert "\x1b" not in result.out + result.err


def test_status_counts_what_is_stored(sweep):
    run, _ = sweep
    status, rows = json.loads(acts("status", run, "--json").out), samples(run)
    assert (status["samples_planned"], status["samples_done"], status["samples_failed"]) == (1764, 1764, 0)
    assert status["method_tokens"] == (rows["think_tokens"] + rows["answer_tokens"] + rows["probe_tokens"]).sum()
    assert status["decoded_tokens"] == sum(map(len, trace_tokens(run).values())) < status["sampled_tokens"] / 2


def test_the_report_has_each_cell_and_says_that_it_is_simulated(sweep):
    run, result = sweep
    summary = pl.read_csv(run / "report" / "summary.csv")
    assert len(summary) == 98
    expected = samples(run).filter(method="baseline", demos=2, think_budget=60)
    (row,) = summary.filter(label=expected["label"][0], demos=2).to_dicts()
    assert (row["n"], row["accuracy"]) == (6, pytest.approx(expected["correct"].mean()))
    assert row["ci_low"] <= row["accuracy"] < row["ci_high"]
    assert "baseline think=60 " in result.out
    assert ": cot answer=48" in result.out
    assert "(simulated)" in result.out


def test_unshared_and_on_more_replicas_the_samples_are_the_same(sweep, tmp_path):
    status = acts_ray.run(SIM | SWEEP | {"share": False, "replicas": 2}, out=tmp_path, report=False)
    assert_frame_equal(samples(tmp_path).drop("unit_id"), samples(sweep[0]).drop("unit_id"))
    # In a full batch, a trace of `short_m` may be served sooner than the one that ends the race.
    assert status.sampled_tokens <= status.decoded_tokens < 1.001 * status.sampled_tokens


def test_traces_hold_every_spike_rating_and_intervention(sweep):
    run, _ = sweep
    traces = pl.read_parquet(run / "traces" / "*.parquet")
    assert set(traces["kind"]) == {"prompt", "start", "sample", "inject", "answer", "critique", "trial", "verify"}
    for row in samples(run).filter(method="self_critique").to_dicts():
        unit = traces.filter(unit_id=row["unit_id"]).to_dicts()
        spikes = {s["signal"][index - s["start"]] for s in unit for index in s["spikes"]}
        assert {event["value"] for event in row["events"] if event["kind"] in ("spike", "attempt")} <= spikes
        assert {event["value"] for event in row["events"] if event["kind"] == "critique"} <= {s["rating"] for s in unit}
    assert set(traces.filter(kind="critique")["watched"].list.len()) == {5}


def test_show_marks_what_the_method_saw_and_did(sweep):
    run, _ = sweep
    rows = samples(run)
    row = rows.filter(pl.col("calls") > 4, method="self_critique", stop_reason="policy", demos=2).row(0, named=True)
    shown = acts("show", run, row["sample_id"][:12]).out
    spike, rating = row["events"][:2]
    assert f"{spike['value']:.3g}, rated {rating['value']:.0f}⟧⟪Wait⟫" in shown
    assert f"⟦{row['think_tokens']}: spike" in shown
    assert f"</think>\n\n⟫ {row['response']}".replace("⟫ ", "⟫") in shown.replace("⟫ ", "⟫")
    assert shown.count("Question:") == 3
    forked = rows.filter(pl.col("forks") > 1).row(0, named=True)
    assert acts("show", run, forked["sample_id"]).out.count("fork") > forked["forks"]
    assert acts("show", run, "zzz").code == 2


def test_isolated_timing_sets_latency_and_nothing_else_does(sweep, tmp_path):
    model = {"id": "sim", "options": {"think_length": 10, "step_time": 0.001}}
    acts_ray.run(SIM | {"models": model, "timing": "isolated", "seeds": 1}, out=tmp_path, limit=2, report=False)
    rows = samples(tmp_path)
    assert (rows["latency_s"] >= 0.001 * rows["steps"]).all()
    assert (rows["latency_s"].null_count(), rows["unit_id"].n_unique()) == (0, 6)
    assert samples(sweep[0])["latency_s"].is_null().all()


def test_more_gpus_than_a_fixed_cluster_has_is_refused(tmp_path):
    result = acts("run", job_file(tmp_path, models={"id": "sim", "gpus": 64}), "--out", tmp_path / "run")
    assert result.code == 2
    assert "needs 1 × 64 GPUs" in result.err
    assert "and does not autoscale" in result.err
    assert not (tmp_path / "run" / "manifest.json").exists()

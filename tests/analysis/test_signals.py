import json
from math import exp, log

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from acts_analysis import signals
from acts_analysis.io.schemas import SAMPLES, TRACES

END = 9  # the watched token


def frame(rows, schema):
    return pl.DataFrame(rows, pl.DataFrame(schema.empty_table()).schema)


def traces(*rows):
    defaults = {"unit_id": "u", "parent_id": "root", "offset": 0, "kind": "start", "injected": [], "start": 0}
    return frame([defaults | {"watch": [END]} | row for row in rows], TRACES).with_columns(
        model=pl.lit("m"), task=pl.lit("t")
    )


def samples(*rows):
    defaults = {"model": "m", "task": "t", "demos": 0, "unit_id": "u", "instance_hash": "i", "params": "{}"}
    defaults |= {"metric": "accuracy", "think_budget": 100, "answer_budget": 10}
    made = frame([defaults | {"sample_id": str(i), "label": r["method"]} | r for i, r in enumerate(rows)], SAMPLES)
    method = pl.col("method")
    trigger = pl.when(pl.col("params").str.contains("eos")).then(pl.lit("eos")).otherwise(pl.lit("control"))
    return made.with_columns(is_policy=method != "baseline", forking=method == "fork", trigger=trigger)


def own(*pairs):
    rows = [{"model": "m", "task": "t", "signal": list(signal), "end": end} for signal, end in pairs]
    return pl.DataFrame(rows, schema_overrides={"signal": pl.List(pl.Float32), "end": pl.Float64})


def answer(branch, position, correct):
    return {"branch_id": branch, "position": position, "correct": correct}


def test_a_trace_runs_across_segments_and_ends_at_its_first_stop_attempt():
    found = signals.own_traces(
        traces(
            {"branch_id": "a", "start": 2, "tokens": [1, END, 1, END], "signal": [0.5, 0.75, 0.0, 1.0]},
            {"branch_id": "a", "tokens": [1, 1], "signal": [0.125, 0.25]},
            {"branch_id": "cut", "tokens": [1], "signal": [0.5]},
            {"branch_id": "mute", "tokens": [END], "signal": [1.0]},
            {"branch_id": "after wait", "kind": "inject", "tokens": [1, END], "signal": [0.5, 0.5]},
        )
    )
    assert found.select("signal", "end").rows() == [([0.125, 0.25, 0.5], 0.75), ([0.5], None), ([], 1.0)]


def test_spikes_are_strictly_above_the_threshold_and_before_the_end():
    counts = signals.spike_counts(own(([0.25, 0.5, 0.5], 0.25), ([0.0], 1.0), ([], None)), [0.25])
    assert counts.drop("model", "task").row(0) == pytest.approx((0.25, 3, 2 / 3, 1 / 3, 2 / 4, 1 / 2))


def test_boundary_spikes_are_bounded_where_a_trace_was_not_read_through():
    text = {"tokens": [2, 1, 2, END, 2], "pieces": [".\n\n", "so", ".\n\n", "</think>", ".\n\n"]}
    read = [("whole", 0, 0.01), ("whole", 2, 0.5), ("whole", 4, 0.9), ("part", 0, 0.2), ("after wait", 0, 0.9)]
    tree = traces(
        *({"branch_id": name} | text for name in ("whole", "part")),
        *(
            {"branch_id": f"{name}{at}", "parent_id": name, "offset": at, "kind": "boundary", "watched": [value]}
            for name, at, value in read
        ),
    )
    assert signals.boundary_spikes(tree, [0.1, 0.3, 0.6]).drop("model", "task").rows() == [
        (0.1, 2, 1, 1, 1, 1),
        (0.3, 2, 1, 0.5, 0.5, 1),
        (0.6, 2, 1, 0, 0, 0.5),
    ]
    assert signals.boundary_spikes(tree.filter(kind="start")).is_empty()


def test_separation_recovers_a_known_gap_and_spread():
    rng = np.random.default_rng(0)
    row = signals.separation(own(*((expit(rng.normal(-8, 2, 50)), expit(rng.normal(0, 1))) for _ in range(2000))))
    row = row.row(0, named=True)
    assert (row["gap"], row["sigma"], log(row["midpoint"])) == pytest.approx((8, 2, -4.02), abs=0.08)
    assert row["bound"] == pytest.approx(exp(-2), abs=0.01)
    assert row["false_alarm_rate"] == pytest.approx(0.0228, abs=0.003)  # two standard deviations
    assert row["miss_rate"] < 0.002


@pytest.mark.parametrize(
    ("pairs", "reason"),
    [
        ([([0.1, 0.2], None)], "traces ended"),
        ([([], 1.0), ([], 1.0)], "other tokens"),
        ([([0.9], 0.1), ([0.9], 0.1)], "no higher"),
        ([([0.0], 1.0), ([0.0], 1.0)], None),
    ],
)
def test_odd_signals_give_a_reason_and_never_nan(pairs, reason):
    row = signals.separation(own(*pairs)).row(0, named=True)
    assert (row["bound"] == 0 and row["reason"] is None) if reason is None else reason in row["reason"]
    for table in (signals.separation, signals.spike_counts, signals.spurious_stops, signals.accumulated_stops):
        assert table(own(*pairs)).select(pl.all_horizontal(pl.col(pl.Float64).is_finite().all())).item()


def test_the_binomial_holds_for_independent_spikes_and_not_for_clusters():
    rng = np.random.default_rng(0)
    independent = own(*((0.5 * (rng.random(rng.integers(1, 200)) < 0.02), 1.0) for _ in range(3000)))
    table = signals.spurious_stops(independent, [0.1], [1, 3, 5])
    assert table["binomial"].to_list() == pytest.approx(table["observed"].to_list(), abs=0.02)
    clustered = signals.spurious_stops(own(([0.5, 0.5], 1.0), ([0, 0], 1.0)), [0.1], [1, 2, 3])
    assert clustered.select("binomial", "observed").rows() == [(0.75, 0.5), (0.25, 0.5), (0, 0)]


def test_hoeffding_uses_each_traces_own_length():
    table = signals.accumulated_stops(own(([0.5, 0.5], 1.0), ([0.0] * 6, 1.0)), [0.5, 1.0])
    at_half, at_one = (exp(-2 * 0.25**2 / 2) + 1) / 2, (exp(-2 * 0.75**2 / 2) + exp(-2 * 0.25**2 / 6)) / 2
    assert table["hoeffding"].to_list() == pytest.approx([at_half, at_one])
    assert table["observed"].to_list() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("method", "watch", "reason", "events", "early"),
    [
        ("n_spike", None, "policy", "spike 5, stop 5", 1),
        ("n_spike", None, "policy", "attempt 5, inject 5, spike 9, stop 9", 0),
        ("n_spike", None, "budget", "stop 100", 0),
        ("n_spike", "eos", "policy", "attempt 5, spike 9, stop 9", 1),
        ("prophet_lookback", None, "policy", "spike 3, attempt 8, stop 3", 1),
        ("fork", None, "model", "spike 3, fork 3, attempt 8, stop 8", 1),
        ("fork", None, "model", "attempt 8, fork 8, stop 8", 0),
    ],
)
def test_early_means_before_the_models_first_stop_attempt(method, watch, reason, events, early):
    events = [{"kind": kind, "position": int(at)} for kind, at in map(str.split, events.split(", "))]
    row = {"method": method, "params": json.dumps({"watch": watch}), "stop_reason": reason, "events": events}
    assert signals.early_stops(samples(row, row | {"method": "baseline"}))["early"].to_list() == [early]


# Spikes at 10 and 20; a Wait of 2 tokens at 30; a spike at 40; the model's own end at 50.
TREE = traces(
    {"branch_id": "think"},
    {"branch_id": "wait", "parent_id": "think", "offset": 30, "kind": "inject", "injected": [1, 1]},
    *({"branch_id": f"a{at}", "parent_id": "think", "offset": at, "kind": "answer"} for at in (10, 20, 30, 40)),
    {"branch_id": "w40", "parent_id": "wait", "offset": 8, "kind": "answer"},
    *(
        {"branch_id": f"c{parent}{at}", "parent_id": parent, "offset": at, "kind": "critique", "rating": rating}
        | {"injected": [1] * 49}
        for parent, at, rating in [("think", 10, 2), ("think", 20, 3), ("wait", 8, 5), ("think", 40, 1)]
    ),
)
FORKS = [answer("a10", 10, False), answer("a20", 20, True), answer("a30", 30, False), answer("w40", 40, False)]
FORK = {"method": "fork", "correct": False, "candidates": [*FORKS, answer("wait", 50, True), answer("wait", 50, True)]}


def test_the_critic_is_matched_to_forks_by_its_place_in_the_tree():
    row = signals.critic_gain(samples(FORK), TREE, cost=0.01).row(0, named=True)
    assert (row["spikes"], row["q"], row["rated"], row["gated"], row["critique_tokens"]) == (4, 0.75, 3, False, 50)
    # Right to go on at 10; needlessly so at 20; and at 40 it approves a wrong answer.
    assert (row["q_rated"], row["eta"], row["delta_u"]) == pytest.approx((2 / 3, 1 / 3, 1))
    assert row["predicted"] == pytest.approx(2 / 9 + 2 / 9 - 0.01)
    assert row["measured"] == pytest.approx(1 / 3 - 0.01)
    assert row["measured_low"] is None


@pytest.mark.parametrize("params", ['{"min_score": 4}', '{"min_score": null, "min_confidence": 0.9}'])
def test_forks_with_no_rating_still_give_q(params):
    gated = FORK | {"params": params}
    row = signals.critic_gain(samples(gated), TREE.filter(pl.col("kind") != "critique")).row(0, named=True)
    assert (row["q"], row["rated"], row["gated"]) == (0.75, 0, True)
    assert row["eta"] is row["delta_u"] is row["predicted"] is row["measured"] is None


def test_regret_counts_only_exits_of_the_same_trace_and_budgets():
    tree = pl.concat([TREE, traces({"branch_id": "other"})])
    wrong = {"correct": False, "candidates": [answer("a10", 10, False)]}
    table = signals.regret(
        samples(
            FORK,
            {"method": "early", **wrong},
            {"method": "late", "correct": True, "candidates": [answer("wait", 50, True)]},
            {"method": "small", "think_budget": 15, **wrong},
            {"method": "vote", "correct": True, "candidates": [answer("think", 60, True), answer("other", 9, True)]},
        ),
        tree,
    )
    assert table.select("label", "exits", "hindsight", "regret", "late_tokens").rows() == [
        ("early", 5, 1, 1, 0),
        ("fork", 5, 1, 1, 30),
        ("late", 5, 1, 0, 30),
    ]

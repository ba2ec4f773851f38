"""Gains at equal cost, and majority@k."""

import json
from collections import Counter
from itertools import combinations
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

from acts_analysis import majority_at_k, recommend, rivals
from acts_analysis.stats.majority import majority_chances

N = 2000


def cell(method, tokens, right, think=1000, steps=None, **params):
    """The first instances are the right ones."""
    params = {"force_answer": True} if method == "baseline" else params
    return pl.DataFrame({"instance_id": range(N), "correct": np.arange(N) < right * N}).with_columns(
        task=pl.lit("t"),
        label=pl.lit(f"{method} {params} {think}"),
        method=pl.lit(method),
        params=pl.lit(json.dumps(params)),
        think_budget=think,
        answer_budget=10,
        total_tokens=tokens,
        steps=steps or tokens,
    )


CAPS = [cell("baseline", 200, 0.4, think=200), cell("baseline", 400, 0.6, think=400), cell("baseline", 800, 0.7)]
VOTES = [cell("self_consistency", 800 * k, right, steps=900, samples=k) for k, right in [(2, 0.7), (4, 0.8)]]


def gains(*cells, **how):
    table = rivals(pl.concat(cells), **how).filter(pl.col("label").str.starts_with("mine"))
    return {row["rival"]: row for row in table.to_dicts()}


@pytest.mark.parametrize(("right", "verdict"), [(0.56, "better"), (0.5, "as good"), (0.44, "worse")])
def test_a_stopping_policy_meets_the_cap_that_costs_as_much(right, verdict):
    found = gains(*CAPS, *VOTES, cell("mine", 283, right))  # halfway between 200 and 400, by the logarithm
    assert (found["cap"]["gain"], found["cap"]["verdict"]) == (pytest.approx(right - 0.5, abs=1e-3), verdict)
    assert found["cap"]["ci_low"] < found["cap"]["gain"] < found["cap"]["ci_high"]
    assert (found["vote"]["gain"], found["vote"]["reason"]) == (None, "No plain vote costs as little.")


def test_a_vote_meets_the_fixed_votes_at_its_own_budgets():
    decoy = cell("self_consistency", 3200, 0.1, think=400, samples=8)
    steered = cell("self_consistency", 3200, 0.1, samples=4, each={"name": "wait"})
    assert gains(*CAPS, *VOTES, decoy, steered, cell("mine", 3200, 0.85))["vote"]["gain"] == pytest.approx(0.05)
    assert "add `self_consistency`" in gains(*CAPS, *VOTES, cell("mine", 5000, 0.85))["vote"]["reason"]


def test_rivals_that_are_far_apart_prove_no_gain():
    found = gains(CAPS[2], cell("self_consistency", 12_800, 0.8, samples=16), cell("mine", 3200, 0.8))["vote"]
    assert (found["gain"], found["verdict"]) == (pytest.approx(0.05), "cannot tell")


def test_the_interval_covers_the_true_gain():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        ease, length = rng.random(150), rng.lognormal(0, 0.5, 150)
        cells = [
            each.head(150).with_columns(
                correct=np.where(rng.random(150) < 0.3, rng.random(150), ease) < right,
                total_tokens=(length * tokens * rng.lognormal(0, 0.3, 150)).astype(int),
            )
            for each, tokens, right in [(CAPS[0], 200, 0.4), (CAPS[1], 400, 0.6), (cell("mine", 0, 0), 283, 0.55)]
        ]
        found = gains(*cells, resamples=200)["cap"]
        covered += found["ci_low"] <= 0.05 <= found["ci_high"]
    assert covered >= 90


def test_recommend_can_minimise_sequential_steps():
    rows = pl.concat([cell("baseline", 800, 0.7), cell("serial", 400, 0.7), cell("wide", 2000, 0.7, steps=100)])
    chosen = {cost: recommend(rows, cost=cost).row(0, named=True) for cost in (None, "steps")}
    assert [(row["label"].split()[0], row["saving"]) for row in chosen.values()] == [("serial", 0.5), ("wide", 0.875)]


@given(st.lists(st.sampled_from("aabbc-"), min_size=1, max_size=9))
def test_majority_at_k_is_the_mean_over_all_subsets(answers):
    def vote(subset):
        counts = Counter(each for each in subset if each != "-")
        leaders = [each for each in counts if counts[each] == max(counts.values())]
        return ("a" in leaders) / max(1, len(leaders))

    tally = [(count, count * (each == "a")) for each, count in Counter(answers).items() if each != "-"]
    expected = [fmean(map(vote, combinations(answers, k))) for k in range(len(answers) + 1)]
    assert majority_chances(tally, len(answers), len(answers)).tolist() == pytest.approx(expected)


def test_it_stays_exact_among_thousands_of_seeds():
    assert majority_chances([(2500, 2500), (2500, 0)], 5000, 128)[[1, 2, 127, 128]].tolist() == pytest.approx([0.5] * 4)


def test_it_needs_to_be_told_which_answers_are_the_same():
    rows = pl.DataFrame(
        {"seed": range(4), "answer_group": ["1", "2", "2", None], "correct": [True, False, False, False]}
    )
    rows = rows.with_columns(task=pl.lit("t"), instance_id=0, label=pl.lit("l"))
    assert majority_at_k(rows)["majority_at_k"].to_list() == pytest.approx([1 / 4, 2 / 6, 0])
    assert majority_at_k(rows.rename({"answer_group": "answer"})).is_empty()  # in another harness that may be the gold

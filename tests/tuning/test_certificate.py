"""The certificate's guarantee, and each rule that it rests on."""

import random
from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given, strategies as st

from acts_analysis.decide.referee import Sample
from acts_analysis.io.tuning import Round
from acts_analysis.stats import betting
from simulated_tunes import TROUBLES, certifies, contest_of, referee_of, simulated_tune


def is_within_five_percent(trouble, runs):
    rate = sum(certifies(simulated_tune(seed, trouble)) for seed in range(runs)) / runs
    return rate <= 0.05 + 2 * sqrt(0.05 * 0.95 / runs)


def tuned(instances, sample_of, configs=("cheap",), later=(), **rules):
    """`sample_of` takes a configuration and a place, and gives the verdict, the answer and the cost."""
    contest = contest_of(configs, [[str(place)] for place in range(instances)], later=later)
    everyone = ["baseline", *(config for each in contest.rounds for config in each.configs)]
    referee = referee_of(contest, **rules)
    referee.add(Sample(each, str(at), 0, 0, *sample_of(each, at)) for at in range(instances) for each in everyone)
    return referee.result()


def alike(config, _):
    return True, "1", 100 if config == "baseline" else 40


@pytest.mark.parametrize("runs", [30, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_loss_of_the_tolerance_is_seldom_certified(trouble, runs):
    assert is_within_five_percent(trouble, runs)


def test_that_fails_if_the_bar_takes_no_account_of_the_other_candidates(monkeypatch):
    monkeypatch.setattr(betting, "bar_for", lambda *_: log(1 / 0.04))
    assert not is_within_five_percent("none", 30)


def test_a_policy_with_no_loss_is_certified():
    assert all(certifies(simulated_tune(seed, loss=0)) for seed in range(5))


def test_the_bars_of_all_rounds_sum_to_five_percent():
    assert sum(7 * np.exp(-betting.bar_for(7, number)) for number in range(40)) == pytest.approx(0.05)


@pytest.mark.parametrize(("candidates", "needed"), [(1, 76), (20, 140)])
def test_equal_verdicts_certify_after_a_known_count(candidates, needed):
    bar = betting.bar_for(candidates, 0)
    assert betting.loss_bound(np.zeros(needed), bar) <= 0.05 < betting.loss_bound(np.zeros(needed - 1), bar)


@given(st.lists(st.sampled_from([-1.0, -0.5, 0, 0, 0, 1]), min_size=1, max_size=60), st.floats(-1, 1))
def test_another_instance_never_weakens_a_bound(differences, another):
    before, after = (betting.loss_bound(np.array(each), log(25)) for each in (differences, [*differences, another]))
    assert 0 <= after <= before <= 1


def test_the_order_of_finishing_changes_nothing():
    contest, draw = contest_of(["a", "b"], [[str(place)] for place in range(300)]), random.Random(0)
    samples = [
        Sample(config, str(place), 0, 0, draw.random() < 0.98, "1", cost)
        for place in range(300)
        for config, cost in {"baseline": 9, "a": 3, "b": 5}.items()
    ]
    in_order, shuffled = referee_of(contest), referee_of(contest)
    in_order.add(samples)
    for sample in draw.sample(samples, len(samples)):
        shuffled.add([sample])
    assert in_order.result() == shuffled.result()
    waiting = referee_of(contest)
    waiting.add(samples[1:])
    assert [each.n for each in waiting.result().standings] == [0, 0]


def test_it_stops_when_no_cheaper_candidate_is_left():
    (standing,) = tuned(500, alike).standings
    assert (standing.n, standing.spent, standing.baseline_spent) == (76, 40, 100)


@pytest.mark.parametrize(("exhaustive", "is_early"), [(False, True), (True, False)])
def test_a_candidate_near_the_tolerance_holds_up_only_an_exhaustive_tune(exhaustive, is_early):
    def sample_of(config, place):
        return (place % 20 > 0, "1", 10) if config == "near" else alike(config, place)

    cheap, _ = tuned(1000, sample_of, ["cheap", "near"], exhaustive=exhaustive).standings
    assert cheap.n < 200 if is_early else cheap.n > 900


def test_a_failed_candidate_is_wrong_and_saves_nothing():
    (standing,) = tuned(100, lambda config, at: alike(config, at) if config == "baseline" else (None,) * 3).standings
    assert (standing.delta, standing.spent, standing.fate, standing.loss_bound) == (-1, 100, "loses", 1)


@pytest.mark.parametrize(
    ("theirs", "rules", "cause"),
    [
        (lambda place: (None,) * 3 if place % 10 == 0 else (True, "1", 100), {}, "failed on"),
        (lambda place: (place % 4 == 0, "1" if place % 4 == 0 else None, 100), {}, "gives an answer on only"),
        (lambda place: (place % 4 == 0, "1", 100), {"chance": 0.25}, "no better than chance"),
    ],
)
def test_a_baseline_that_does_not_work_voids_it(theirs, rules, cause):
    assert (
        cause in tuned(200, lambda config, at: theirs(at) if config == "baseline" else alike(config, at), **rules).void
    )


def test_without_labels_two_missing_answers_differ():
    def sample_of(config, place):
        return None, None if place % 4 == 0 else "1", alike(config, place)[2]

    (standing,) = tuned(200, sample_of, has_labels=False).standings
    assert standing.fate == "loses" and standing.loss_bound > 0.25


def test_a_later_candidate_is_judged_on_unseen_instances_against_a_higher_bar():
    first, later = tuned(500, alike, later=[Round(configs=["later"], start=300)]).standings
    assert (first.start, first.n, later.start) == (0, 76, 300) and later.n > 110

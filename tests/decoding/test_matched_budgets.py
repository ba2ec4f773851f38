"""Voting and search, on the simulator."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acts_ray.decoding.attempt import Call
from acts_ray.decoding.decoder import Decoder, Unit
from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.engine import Sampling
from acts_ray.decoding.profiles import PROFILES
from acts_ray.engines.sim import SimEngine, SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.methods import METHODS


def decode(*methods, profile="plain", answer=60, length=10):
    dialect = Dialect(PROFILES[profile], SimTokenizer())
    engine = SimEngine(dialect, SimOptions(think_length=20, answer_length=length))
    calls = [Call(METHODS[name], values, Sampling(), 30, answer) for name, values in methods]
    (decoding,) = Decoder(engine, dialect, 10_000).run([Unit("unit", dialect.prompt("?"), calls)])
    assert not any(attempt.error for attempt in decoding.attempts)
    return decoding


@pytest.mark.parametrize("profile", ["plain", "qwen3"])
def test_all_that_draw_replies_read_the_same_draws(profile):
    methods = [("baseline", {}), ("self_consistency", {"samples": 8}), ("rerank", {"samples": 4}), ("best_of_n", {})]
    decoding = decode(*methods, profile=profile)
    one, eight, four, five = ([c.text for c in attempt.outcome.candidates] for attempt in decoding.attempts)
    assert len(set(eight)) == 8
    assert (one, four, five) == (eight[:1], eight[:4], eight[:5])
    assert decoding.decoded == decode(methods[1], profile=profile).decoded + 5  # and a step for each score


def test_draws_run_side_by_side_and_a_verifier_is_paid_for():
    voter, scorer = decode(("self_consistency", {"samples": 5}), ("best_of_n", {"samples": 5})).attempts
    lengths = [candidate.end for candidate in voter.outcome.candidates]
    assert (voter.bill.calls, voter.bill.answer_tokens, voter.bill.steps) == (5, sum(lengths), max(lengths))
    assert (scorer.bill.calls, scorer.bill.verifier_calls, scorer.bill.steps) == (10, 5, max(lengths) + 1)
    assert scorer.bill.probe_tokens == scorer.bill.verifier_tokens > 5 * 20
    assert all(1 < candidate.score < 5 for candidate in scorer.outcome.candidates)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 8), st.integers(1, 70), st.sampled_from([3, 30, 300]))
def test_a_search_spends_at_most_its_beam_times_the_budget(steps, branching, beam, answer, length):
    search = "tree_of_thought", {"steps": steps, "branching": branching, "beam": beam}
    (attempt,) = decode(search, answer=answer, length=length).attempts
    assert attempt.bill.answer_tokens <= beam * answer
    assert attempt.bill.steps <= answer
    assert 1 <= len(attempt.outcome.candidates) <= beam


def test_a_search_extends_its_best_parents_first():
    search = "tree_of_thought", {"steps": 2, "branching": 4, "beam": 6}
    decoding = decode(search, answer=20, length=1000)
    segments = list(decoding.tree.new_segments())
    first = {
        s["branch_id"]: sum(s["logprobs"][:10]) for s in segments if s["offset"] == s["start"] == 0 and s["tokens"]
    }
    best, second, *_ = sorted(first, key=first.get, reverse=True)
    parents = {s["branch_id"]: s["parent_id"] for s in segments if s["offset"] == 10}
    ends = [candidate.branch_id for candidate in decoding.attempts[0].outcome.candidates]
    assert len(first) == 4
    assert Counter(parents.get(branch, branch) for branch in ends) == {best: 4, second: 2}
    assert decoding.decoded == 4 * 10 + 6 * 10


def test_a_finished_path_is_kept_and_not_extended():
    (attempt,) = decode(("tree_of_thought", {}), answer=600).attempts
    assert (attempt.bill.calls, len(attempt.outcome.candidates), attempt.outcome.stop_reason) == (4, 4, "model")

"""Voting and search, on the simulator."""

from collections import Counter

import pytest
from hypothesis import given, strategies as st

from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.methods.registry import METHODS, call_of


def decode(*methods, profile="plain", answer=60, length=10):
    chat_format = ChatFormat(PROFILES[profile], SimTokenizer())
    engine = SimEngine(chat_format, SimOptions(think_length=20, answer_length=length))
    calls = [
        call_of(method=METHODS[name], settings=values, sampling=Sampling(), think=30, answer=answer)
        for name, values in methods
    ]
    (tree_run,) = Runner(engine, chat_format, 10_000).run(
        [TreeJob(key="unit", prompt=chat_format.prompt("?"), calls=calls)]
    )
    assert not any(run.error for run in tree_run.policies)
    return tree_run


@pytest.mark.parametrize("profile", ["plain", "qwen3"])
def test_all_that_draw_replies_read_the_same_draws(profile):
    methods = [("baseline", {}), ("self_consistency", {"samples": 8}), ("rerank", {"samples": 4}), ("best_of_n", {})]
    tree_run = decode(*methods, profile=profile)
    one, eight, four, five = ([c.text for c in run.outcome.candidates] for run in tree_run.policies)
    assert len(set(eight)) == 8
    assert (one, four, five) == (eight[:1], eight[:4], eight[:5])
    assert tree_run.decoded == decode(methods[1], profile=profile).decoded + 5  # and a step for each score


def test_draws_run_side_by_side_and_a_verifier_is_paid_for():
    voter, scorer = decode(("self_consistency", {"samples": 5}), ("best_of_n", {"samples": 5})).policies
    lengths = [candidate.end for candidate in voter.outcome.candidates]
    assert (voter.usage.calls, voter.usage.answer_tokens, voter.usage.steps) == (5, sum(lengths), max(lengths))
    assert (scorer.usage.calls, scorer.usage.verifier_calls, scorer.usage.steps) == (10, 5, max(lengths) + 1)
    assert scorer.usage.probe_tokens == scorer.usage.verifier_tokens > 5 * 20
    assert all(1 < candidate.score < 5 for candidate in scorer.outcome.candidates)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 8), st.integers(1, 70), st.sampled_from([3, 30, 300]))
def test_a_search_spends_at_most_its_beam_times_the_budget(steps, branching, beam, answer, length):
    search = "tree_of_thought", {"steps": steps, "branching": branching, "beam": beam}
    (run,) = decode(search, answer=answer, length=length).policies
    assert run.usage.answer_tokens <= beam * answer
    assert run.usage.steps <= answer
    assert 1 <= len(run.outcome.candidates) <= beam


def test_a_search_extends_its_best_parents_first():
    search = "tree_of_thought", {"steps": 2, "branching": 4, "beam": 6}
    tree_run = decode(search, answer=20, length=1000)
    segments = list(tree_run.tree.new_segments())
    first = {
        s["branch_id"]: sum(s["logprobs"][:10]) for s in segments if s["offset"] == s["start"] == 0 and s["tokens"]
    }
    best, second, *_ = sorted(first, key=first.get, reverse=True)
    parents = {s["branch_id"]: s["parent_id"] for s in segments if s["offset"] == 10}
    ends = [candidate.branch_id for candidate in tree_run.policies[0].outcome.candidates]
    assert len(first) == 4
    assert Counter(parents.get(branch, branch) for branch in ends) == {best: 4, second: 2}
    assert tree_run.decoded == 4 * 10 + 6 * 10


def test_a_finished_path_is_kept_and_not_extended():
    (run,) = decode(("tree_of_thought", {}), answer=600).policies
    assert (run.usage.calls, len(run.outcome.candidates), run.outcome.stop_reason) == (4, 4, "model")

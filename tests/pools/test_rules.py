"""Each policy's rule, on traces that are written out, in the order given."""

import pytest
from hypothesis import given, strategies as st
from scipy.stats import beta

from acts_ray.decoding.call import Stopping
from acts_ray.formats.sampling import Sampling
from acts_ray.formats.trials import as_reply, in_reply
from acts_ray.grading import Rubric, Submission
from acts_ray.grading.verdicts import Examiner
from acts_ray.methods.registry import METHODS, call_of
from acts_ray.pools.replay import Replay
from acts_ray.pools.trace_pool import Recording, shuffle
from voting import InlineSorter

RUBRIC = Rubric(grader="math").to_json()


def trace(final, tokens=100, probes=""):
    return Recording(final and as_reply(final), tokens, list(map(as_reply, probes)))


def play(name, traces, think=10**6, each=None, **settings):
    """Give the answer that wins, the tokens, and the steps."""
    replay = Replay(traces, 10, lambda texts: InlineSorter().submit(RUBRIC, texts).result())
    call = call_of(method=METHODS[name], settings=settings, each=each, sampling=Sampling(), think=think, answer=1)
    outcome, usage = replay.run(call, range(len(traces)), probes=True)
    texts, logprobs = zip(*((each.text, each.logprob) for each in outcome.candidates), strict=True)
    chosen = Examiner().grade(Submission(rubric=RUBRIC, texts=texts, logprobs=logprobs, pick=outcome.pick)).chosen
    return in_reply(texts[chosen]), usage.think_tokens, usage.steps


@given(
    st.lists(st.sampled_from(["1", "1", "2", "3", ""]), min_size=1, max_size=12),
    st.floats(0.55, 0.99),
    st.integers(1, 3),
)
def test_adaptive_consistency_stops_when_the_beta_posterior_says_so(answers, confidence, batch):
    for count in [*range(batch, len(answers), batch), len(answers)]:
        first, second, _ = sorted((answers[:count].count(each) for each in "123"), reverse=True)
        if beta.sf(0.5, first + 1, second + 1) > confidence + 1e-12:
            break
    winner = max(filter(None, answers[:count]), key=answers[:count].count, default="")  # a tie goes to the first
    found = play(
        "adaptive_consistency", list(map(trace, answers)), samples=len(answers), confidence=confidence, batch=batch
    )
    assert found == (winner, 100 * count, 100 * -(-count // batch))


def test_answers_that_the_grader_takes_for_the_same_vote_together():
    traces = list(map(trace, ["3", r"\frac{1}{\sqrt{2}}", r"\frac{\sqrt2}{2}", "3", r"2^{-1/2}", "3"]))
    answer, tokens, _ = play("window_consistency", traces[1:3] + traces, samples=8, window=2)
    assert ("2" in answer, tokens) == (True, 200)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("221133", ("2", 200)),
        ("122211", ("2", 400)),
        ("121233", ("3", 600)),  # a unanimous window wins against the majority
        ("21121", ("1", 500)),
        (["", "", "1", "", "2", "1"], ("1", 600)),
    ],
)
def test_window_consistency(answers, expected):
    assert play("window_consistency", list(map(trace, answers)), samples=len(answers), window=2)[:2] == expected


@pytest.mark.parametrize("name", ["self_consistency", "adaptive_consistency"])
@pytest.mark.parametrize("answers", ["12", "21", "3121"[::-1] + "2"])
def test_a_tie_goes_to_the_answer_seen_first(name, answers):
    assert play(name, list(map(trace, answers)), samples=len(answers))[0] == answers[0]


def test_short_m_bills_the_others_up_to_the_mth_and_a_tie_goes_to_the_shortest():
    traces = [trace("1", 90), trace("2", 40), trace("3", 20), trace("1", 70), trace("1", 40)]
    assert play("short_m", traces, samples=5, m=2) == ("3", 20 + 4 * 40, 40)
    assert play("short_m", traces, samples=5, m=5) == ("1", 260, 90)


def test_a_trace_that_its_budget_cuts_has_not_ended():
    traces = [trace("1", 95, "555555555"), trace("2", 15, "2"), trace("1", 55, "66666")]
    assert play("short_m", traces, think=20, samples=3, m=2) == ("2", 55, 20)
    assert play("short_m", traces, think=10, samples=3, m=2) == ("5", 30, 10)  # none has, so two are made to answer


def test_parallel_probe_drops_a_stray_and_stops_at_a_stable_leader():
    steady, stray = trace("9", 205, "5" + "1" * 19), trace("9", 205, "2" * 20)
    settings = {"samples": 3, "every": 10, "warm_up": 1, "patience": 2}
    # Round 0 reads the second probe, at 20 tokens. The stray differs in rounds 1 and 2, and so ends at 40.
    assert play("parallel_probe", [stray, steady, steady], stable=5, **settings) == ("1", 40 + 2 * 70, 70)
    assert play("parallel_probe", [stray, steady, steady], stable=50, **settings) == ("9", 40 + 2 * 205, 205)


def test_an_ended_trace_keeps_its_final_answer_and_is_never_dropped():
    traces = [trace("3", 15, "3"), trace("3", 15, "3"), trace("1", 500, "1" * 49)]
    assert play("parallel_probe", traces, samples=3, every=10, warm_up=0, patience=3) == ("3", 15 + 15 + 40, 40)


def test_a_stopping_policy_runs_on_one_trace_or_on_each():
    traces, agreeing = (
        [trace("1", 75, "2334441"), trace("1", 35, "123"), trace("1", 95, "444444441")],
        {"every": 10, "n": 3},
    )
    assert play("answer_agreement", traces, **agreeing) == ("4", 60, 60)
    each = Stopping(METHODS["answer_agreement"], agreeing)
    assert play("self_consistency", traces, samples=3, each=each) == ("4", 60 + 35 + 30, 60)


@pytest.mark.parametrize(("think", "expected"), [(20, ("3", 20, 20)), (30, ("1", 47, 47)), (99, ("1", 47, 47))])
def test_a_cap_takes_the_probe_there_unless_the_thinking_has_ended(think, expected):
    assert play("baseline", [trace("1", 47, "23")], think=think) == expected


@given(st.integers(1, 40), st.text(max_size=5))
def test_no_shuffle_draws_a_trace_twice_and_the_seeds_start_with_different_ones(count, instance):
    orders = [shuffle(count, instance, seed) for seed in range(count)]
    assert all(sorted(order) == list(range(count)) for order in orders)
    assert sorted(order[0] for order in orders) == list(range(count))

"""Each policy over many traces does what its rule says, and pays for no more."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from acts_ray import Traces, method
from acts_ray.decoding.call import Stopping
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import CONFIDENCE, Crib
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.methods.registry import METHODS, call_of
from chunky import ChunkyEngine
from voting import RUBRIC, InlineSorter

FORMAT = ChatFormat(PROFILES["qwen3"], SimTokenizer())
OPTIONS = SimOptions(think_length=60, answer_length=4, accuracy=0.5, think_needed=0)
seeds = st.integers(0, 10_000)


def call(name, think=500, each=None, **values):
    each = each and Stopping(METHODS[each[0]], each[1])
    return call_of(
        method=METHODS.get(name, name), settings=values, each=each, sampling=Sampling(), think=think, answer=60
    )


def decode(seed, *calls, engine=None, confidence=True, stored=()):
    crib = Crib(instance=f"{seed}", gold="7", demos=0)
    job = TreeJob(
        key=f"{seed}",
        prompt=FORMAT.prompt("?"),
        calls=calls,
        crib=crib,
        rubric=RUBRIC,
        confidence=confidence,
        stored=stored,
    )
    (tree_run,) = Runner(engine or SimEngine(FORMAT, OPTIONS), FORMAT, 10_000, sorter=InlineSorter()).run([job])
    return tree_run


def only(seed, one, **how):
    (run,) = decode(seed, one, **how).policies
    assert run.error is None
    return run


def whole(seed, count, **how):
    return only(seed, call("self_consistency", samples=count, **how)).outcome.candidates


@given(seeds, st.integers(1, 8), st.integers(1, 4), st.sampled_from([50, 500]))
def test_short_m_answers_from_the_shortest_and_bills_the_others_up_to_there(seed, samples, m, think):
    replies = whole(seed, samples, think=think)
    ended = sorted((each for each in replies if each.position < think), key=lambda each: each.position)[:m]
    line = ended[-1].position if len(ended) == m else think
    tree_run = decode(seed, call("short_m", think, samples=samples, m=m))
    (run,) = tree_run.policies
    assert list(run.outcome.candidates) == (ended or list(replies[:m]))
    assert run.usage.think_tokens == sum(min(each.position, line) for each in replies)
    assert run.usage.steps <= line + 1 + 60
    assert tree_run.decoded == run.usage.sampled_tokens  # side by side in one batch, no token is decoded in vain


@given(seeds, st.integers(1, 3))
def test_in_a_crowded_engine_short_m_wastes_under_a_stride_of_each_trace(seed, batch):
    options = SimOptions(think_length=600)
    tree_run = decode(seed, call("short_m", 5000), engine=SimEngine(FORMAT, options, batch))
    assert tree_run.decoded <= tree_run.policies[0].usage.sampled_tokens * (1 + 1 / 16) + 8 * 16


def lowest_mean(values, window):
    return min(fmean(values[at : at + window]) for at in range(max(1, len(values) - window + 1)))


@settings(max_examples=60)
@given(seeds, st.sampled_from([1, 8, 30]), st.sampled_from([0.1, 0.5, 1.0]))
def test_deepconf_cuts_a_trace_at_the_token_where_its_window_falls_below_the_bar(seed, window, keep):
    everything = decode(seed, call("self_consistency", samples=8))
    replies = everything.policies[0].outcome.candidates
    traces = [everything.tree.find(each.branch_id).confidences(each.end) for each in replies]
    weights = [lowest_mean(values, window) for values in traces]
    bar = np.percentile(weights[:3], 100 * (1 - keep))
    voters, sampled = [at for at in range(3) if weights[at] >= bar - 1e-9], sum(map(len, traces[:3]))
    for at, values in list(enumerate(traces))[3:]:
        ends = range(window, len(values))  # a trace whose last token is its first weak one has ended all the same
        cut = next((end for end in ends if fmean(values[end - window : end]) < bar), None)
        voters, sampled = voters + [at] * (cut is None), sampled + (cut or len(values))
    # The answers of a model that guesses never reach a consensus of 1.
    run = only(seed, call("deepconf", samples=8, warm_up=3, keep=keep, window=window, consensus=1.0))
    if run.counts["traces"] == 8:
        assert [each.branch_id for each in run.outcome.candidates] == [replies[at].branch_id for at in voters]
        assert [each.score for each in run.outcome.candidates] == pytest.approx([weights[at] for at in voters])
        assert run.usage.sampled_tokens == sampled
    else:
        assert len({each.text.split()[-1] for each in replies[:3]}) == 1


def test_confidence_is_recorded_only_when_asked_and_changes_no_token():
    plain, recorded = (decode(1, call("n_critique"), confidence=asked) for asked in (False, True))
    assert plain.policies[0].outcome == recorded.policies[0].outcome
    assert not any(CONFIDENCE in row["watch"] for row in plain.tree.new_segments())
    marked = {row["kind"]: CONFIDENCE in row["watch"] for row in recorded.tree.new_segments()}
    assert (marked["start"], marked["critique"]) == (True, False)
    again = decode(1, call("n_critique"), confidence=False, stored=list(recorded.tree.new_segments()))
    assert (again.decoded, again.policies[0].outcome) == (0, plain.policies[0].outcome)


def test_a_confidence_that_was_not_stored_is_never_made_up():
    async def floor_only(traces: Traces):
        drawn = traces.draw(1)
        await traces.advance(min_confidence=1.0, window=4)
        return traces.vote(drawn)

    stored = list(decode(1, call("baseline"), confidence=False).tree.new_segments())
    for run in decode(1, call("deepconf"), call(floor_only), stored=stored).policies:
        assert "stored without the confidence of their tokens; run it into a new folder" in str(run.error)


@given(
    seeds, st.sampled_from([("answer_agreement", {"every": 8, "n": 2}), ("n_spike", {"threshold": 0.01}), ("wait", {})])
)
def test_each_steers_every_trace_as_it_would_steer_one(seed, each):
    alone, one = only(seed, call(each[0], **each[1])), only(seed, call("self_consistency", samples=1, each=each))
    assert (one.outcome.candidates, one.usage) == (alone.outcome.candidates, replace(alone.usage, events=[]))
    assert len({reply.branch_id for reply in whole(seed, 3, each=each)}) == 3


@method(over=Traces)
async def in_stretches(traces, *, stretches):
    drawn = traces.draw(3)
    for tokens in stretches:
        before = [trace.tokens for trace in drawn]
        await traces.advance(tokens)
        assert all(trace.done or trace.tokens >= start for trace, start in zip(drawn, before, strict=True))
    await traces.advance()
    return traces.vote(drawn)


@given(
    seeds,
    st.lists(st.integers(1, 30), max_size=6),
    st.sampled_from([None, ("n_critique", {"threshold": 0.01, "n": 2})]),
)
def test_pausing_changes_no_trace_and_no_bill_but_the_calls(seed, stretches, each):
    paused = only(
        seed, call(in_stretches, each=each, stretches=stretches), engine=ChunkyEngine(FORMAT, OPTIONS, seed=seed)
    )
    straight = only(seed, call("self_consistency", samples=3, each=each))
    assert paused.outcome.candidates == straight.outcome.candidates
    for name in ("think_tokens", "answer_tokens", "probe_tokens", "sampled_tokens"):
        assert getattr(paused.usage, name) == getattr(straight.usage, name)
    assert paused.usage.calls >= straight.usage.calls


def test_parallel_probe_pays_for_its_probes_and_shares_them_with_a_stopping_policy():
    prober = call("parallel_probe", samples=1, every=8, stable=100)
    run = only(3, prober)
    assert run.usage.probe_tokens > 0
    both = decode(3, prober, call("answer_agreement", every=16, n=99))
    assert both.decoded == run.usage.sampled_tokens


def test_traces_that_run_side_by_side_cost_one_chain_of_steps():
    together, in_turn = (
        only(5, call("adaptive_consistency", samples=4, confidence=1.0, batch=n)).usage for n in (4, 1)
    )
    assert together.sampled_tokens == in_turn.sampled_tokens == in_turn.steps > together.steps


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda traces: traces.vote(traces.draw(2)), "before any trace had moved"),
        (lambda traces: traces.vote(traces.draw(1) * 2), "the same trace twice"),
        (lambda traces: traces.vote(traces.draw(2), [1.0]), "a weight from 0 for each"),
        (lambda traces: traces.draw(2000), "may draw from 0 to 1,024"),
        (lambda traces: None, "must end with `return traces.vote"),
    ],
)
def test_a_misuse_fails_that_method_alone(body, message):
    async def faulty(traces: Traces):
        return body(traces)

    wrong, right = decode(1, call(faulty), call("baseline")).policies
    assert (message in str(wrong.error), right.error) == (True, None)

"""What a runner admits, and what it does with the jobs that are cancelled."""

from dataclasses import replace

import pytest

from acts_ray.decoding.lanes import Lane, among
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import Capabilities
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.methods.registry import METHODS, call_of
from chunky import ChunkyEngine

FORMAT = ChatFormat(PROFILES["qwen3"], SimTokenizer())


def jobs(count, method, think, traces=1, **settings):
    call = call_of(
        method=METHODS.get(method, method),
        settings=settings,
        sampling=Sampling(),
        think=think,
        answer=40,
        traces=traces,
    )
    return [TreeJob(key=f"{index}", prompt=FORMAT.prompt("?"), calls=[call]) for index in range(count)]


def runner_of(options, kv_tokens=None, max_batch=None):
    engine = SimEngine(FORMAT, options, max_batch)
    engine.capabilities = Capabilities(kv_tokens=kv_tokens)
    return Runner(engine, FORMAT, 10_000)


def most_held(runner, work):
    """The most tokens that live branches had at once."""
    for job in work:
        runner.submit(job)
    held = []
    while runner.busy:
        runner.step()
        held.append(sum(branch.base + len(branch.tokens) for tree_run in runner.running for branch in tree_run.live))
    return max(held)


def test_admission_waits_for_room_in_the_cache():
    assert 250 < most_held(runner_of(SimOptions(think_length=100, spread=0.0), 500), jobs(20, "baseline", 120)) <= 500


@pytest.mark.parametrize("grown", [False, True])
def test_long_and_replayed_traces_do_not_overfill_the_cache(grown):
    options, work = SimOptions(think_length=100, spread=1.0), jobs(100, "baseline", 400)
    if grown:  # these decode almost nothing, but each needs its stored trace in the cache
        stored = {done.job.key: list(done.tree.new_segments()) for done in runner_of(options).run(work)}
        work = [replace(job, stored=stored[job.key]) for job in jobs(100, "answer_agreement", 400, n=9)]
    assert 2000 < most_held(runner_of(options, 4000), work) <= 4400


def test_a_vote_claims_the_cache_for_all_its_traces():
    votes = jobs(40, "self_consistency", 120, traces=16, samples=16)
    assert 1500 < most_held(runner_of(SimOptions(think_length=100, spread=0.0), 4000, 64), votes) <= 4400


@pytest.mark.parametrize("samples", [16, 100])
def test_a_vote_never_opens_more_requests_than_the_batch(samples):
    engine = ChunkyEngine(FORMAT, SimOptions(think_length=20), 64)
    runner, admitted = Runner(engine, FORMAT, 10_000), []
    for tree_run in runner.run(jobs(12, "self_consistency", 30, traces=samples, samples=samples)):
        assert len(tree_run.policies[0].outcome.candidates) == samples
        admitted.append(len(runner.running))
    assert (len(admitted), engine.most_open) == (12, 64)
    assert max(admitted) < 11


def test_a_cancelled_job_is_not_returned_and_disturbs_no_other():
    work, engine = jobs(6, "baseline", 300), ChunkyEngine(FORMAT, SimOptions(spread=0.0), 2)
    expected = {done.job: done.policies[0].outcome for done in runner_of(SimOptions(spread=0.0)).run(work)}
    runner = Runner(engine, FORMAT, 10_000)
    for job in work:
        runner.submit(job)
    assert runner.step() == []
    runner.cancel([work[0], work[5]])  # one is running, and one waits
    assert {done.job: done.policies[0].outcome for done in runner.run([])} == {job: expected[job] for job in work[1:5]}
    assert not engine.open


def test_lanes_that_split_again_at_one_point_get_new_draws():
    async def splits_twice(think):
        first, second = Lane.at(think).split(2)
        return among(await first.gather([*first.split(2), *second.split(2)], Lane.complete), "majority", wanted=4)

    (done,) = runner_of(SimOptions()).run(jobs(1, splits_twice, 30))
    assert len({candidate.branch_id for candidate in done.policies[0].outcome.candidates}) == 4


def test_an_answer_that_is_asked_for_twice_is_billed_once():
    async def answers(think, times):
        await think.until(position=10)
        return [await think.answer() for _ in range(times)][-1]

    (once,), (twice,) = (list(runner_of(SimOptions()).run(jobs(1, answers, 30, times=times))) for times in (1, 2))
    bills = [replace(done.policies[0].usage, events=[]) for done in (once, twice)]
    assert bills[0] == bills[1]
    assert bills[1].sampled_tokens == twice.decoded

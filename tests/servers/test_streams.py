"""A sweep over HTTP gives the same samples whatever the network does. The server is the SGLang mock."""

import threading
from collections import Counter
from contextlib import ExitStack
from itertools import count
from math import exp
from time import monotonic

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_ray.engines.server import sglang_api
from acts_ray.engines.server.token_api import TRIAL
from clusters.nodes import until
from running import samples, trace_tokens
from servers.loopback import Answer, error
from servers.sglang_mock import EOS, SglangMock, tokenizer, toy_logprob

SWEEP = {
    "methods": [
        "baseline",
        {"name": "wait", "n": 2},
        {"name": ["n_spike", "self_critique", "fork"], "threshold": 0.02},
    ],
    "sampling": {"temperature": 0},
}
SAME = ["sample_id", "response", "think_tokens", "answer_tokens", "probe_tokens", "sampled_tokens", "calls", "events"]
SURVEY = 2  # the requests with which planning tries the server


@pytest.fixture
def sweep(command, tmp_path):
    """Runs the sweep, and checks a finished one against an undisturbed run."""
    with SglangMock() as calm:
        assert command("run", calm.entry(profile="prompted"), out="calm", **SWEEP).code == 0

    def run(server, *, timeouts=None, **keys):
        result = command("run", server.entry(profile="prompted", **keys), **SWEEP, timeouts=timeouts or {})
        if not result.code:
            assert_frame_equal(samples(tmp_path / "run")[SAME], samples(tmp_path / "calm")[SAME])
            trace_tokens(tmp_path / "run")
        return result

    return run


def after_survey(fault):
    numbers = count(-SURVEY)
    return lambda call, answer: fault(number, call, answer) if (number := next(numbers)) >= 0 else None


@pytest.mark.parametrize("streaming", [{}, {"incremental": True}, {"overtakes": True}], ids=str)
def test_tokens_and_signals_are_the_models_own(command, tmp_path, monkeypatch, streaming):
    monkeypatch.setattr(sglang_api, "STRETCH", 11)
    with SglangMock(**streaming) as server:
        assert command("run", server.entry(), seeds=3, sampling={"temperature": 0.7, "top_p": 0.9}).code == 0
    traces = pl.read_parquet(tmp_path / "run/traces/*.parquet")
    prompts = dict(traces.filter(kind="prompt").select("unit_id", "injected").rows())
    starts = traces.filter(kind="start")
    assert starts["tokens"].list.len().max() > 22
    assert starts["tokens"].n_unique() > 12  # the server's own settings would be greedy
    for unit, tokens, logprobs, signal in starts.select("unit_id", "tokens", "logprobs", "signal").rows():
        contexts = [prompts[unit] + tokens[:index] for index in range(len(tokens))]
        assert logprobs == pytest.approx(list(map(toy_logprob, contexts, tokens)), abs=1e-5)
        assert signal == pytest.approx([exp(toy_logprob(context, EOS)) for context in contexts], rel=1e-5)
        assert EOS not in tokens[:-1]


def test_policies_share_a_tree_and_get_what_they_get_alone(sweep, command, sglang, tmp_path):
    assert sweep(sglang).code == 0
    together, shared = samples(tmp_path / "run"), sglang.decoded
    assert command("run", sglang.entry(profile="prompted"), out="apart", share=False, **SWEEP).code == 0
    assert_frame_equal(samples(tmp_path / "apart")[SAME], together[SAME])
    assert together["think_tokens"].n_unique() > 6
    assert sglang.decoded - shared > 1.5 * shared


def test_a_request_is_aborted_by_closing_it(command):
    with SglangMock(step_time=0.01) as server:
        methods = {"name": "n_spike", "threshold": 1e-9}
        assert command("run", server.entry(), methods=methods, sampling={"temperature": 0}).code == 0
        until(lambda: not server.in_flight, "the streams to end")
    assert sum(call.aborted for call in server.decodes) >= 3


def test_a_dropped_stream_goes_on_from_its_last_token(sweep):
    tries = Counter()

    def drop(number, call, answer):
        """Each context is dropped before its first event, and then after two."""
        tries[context := tuple(call.body["input_ids"])] += 1
        return None if context == tuple(TRIAL.tokens) else Answer(answer.body, cut_after=min(2, 2 * tries[context] - 2))

    with SglangMock(fault=after_survey(drop)) as server:
        assert sweep(server).code == 0
    assert max(call.events for call in server.decodes) == 2


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "flagged"),
        error(429, "Request too large, so flagged"),
        error(500, "flagged"),
        Answer([{"error": {"message": "flagged", "code": 400}}]),
    ],
    ids=["refused", "never fits", "fails", "in the stream"],
)
def test_a_request_that_the_server_will_not_serve_fails_alone(sweep, tmp_path, answer):
    with SglangMock() as server:
        server.fault = lambda call, _: answer if "What is 4" in tokenizer().decode(call.body["input_ids"]) else None
        assert sweep(server).code == 3
        failed = samples(tmp_path / "run").drop_nulls("error")
        assert (len(failed), failed["unit_id"].n_unique(), failed["error"].str.ends_with("flagged").all()) == (
            5,
            1,
            True,
        )
        server.fault = None
        assert sweep(server).code == 0


@pytest.mark.parametrize("status", [429, 503])
def test_it_backs_off_to_what_the_server_takes(sweep, status):
    with SglangMock(step_time=0.002) as server:
        refusals = Counter()

        def crowd(call, answer):
            refusals[is_full := server.in_flight >= 2] += 1
            return error(status, "too many") if is_full else None

        server.fault = crowd
        assert sweep(server).code == 0
    assert 0 < refusals[True] < refusals[False]


def test_it_stays_away_for_as_long_as_it_is_told(command):
    times = []

    def once(number, call, answer):
        times.append(monotonic())
        return None if number else error(429, "later", Retry_After=0.5)

    with SglangMock(fault=after_survey(once)) as server:
        assert command("run", server.entry(max_batch=1)).code == 0
    assert times[1] - times[0] >= 0.5


@pytest.mark.parametrize(("max_batch", "most"), [(2, 2), (None, 6)])
def test_many_requests_are_in_flight_up_to_max_batch(command, max_batch, most):
    with SglangMock(step_time=0.02) as server:
        assert command("run", server.entry(max_batch=max_batch), sampling={"temperature": 0}).code == 0
    assert server.most_in_flight == most


def test_trees_are_spread_over_the_urls_and_each_stays_on_one(sweep):
    with ExitStack() as stack:
        servers = [stack.enter_context(SglangMock(step_time=0.002)) for _ in range(3)]
        assert sweep(servers[0], url=[each.url for each in servers]).code == 0
    asked = [
        {tokenizer().decode(call.body["input_ids"]).split("What is ")[1][0] for call in each.decodes[SURVEY:]}
        for each in servers
    ]
    assert sorted(map(len, asked)) == [2, 2, 2]


def kill_at(server, request, then=lambda: None):
    def fault(number, call, answer):
        if number == request:
            threading.Thread(target=lambda: (server.kill(), then())).start()

    server.fault = after_survey(fault)


def test_the_other_urls_take_over_from_one_that_dies(sweep, sglang):
    with SglangMock(step_time=0.005) as dying:
        kill_at(dying, 4)
        result = sweep(sglang, url=[sglang.url, dying.url])
    assert (result.code, f"{dying.url}/v1 is down" in result.err) == (0, True)


def test_a_server_that_is_restarted_is_waited_for(sweep):
    with SglangMock(step_time=0.002) as server:
        kill_at(server, 12, then=threading.Timer(0.5, server.start).start)
        result = sweep(server)
    assert (result.code, "is back" in result.err) == (0, True)


@pytest.mark.parametrize("trouble", ["dead", "failing", "frozen"])
def test_one_that_stays_down_stops_the_run_with_nothing_lost(sweep, tmp_path, trouble):
    thaw = threading.Event()
    with SglangMock(step_time=0.002) as server:
        if trouble == "dead":
            kill_at(server, 30)
        else:
            bad = (lambda: error(502, "Bad gateway")) if trouble == "failing" else (lambda: thaw.wait() and None)
            server.fault = after_survey(lambda number, *_: bad() if number >= 30 else None)
        result = sweep(server, timeouts={"engine": 1.5}, max_batch=2)
        assert (result.code, "gave no token for 1.5 s (timeouts.engine)" in result.err) == (4, True), result.err
        stored = samples(tmp_path / "run")
        assert (0 < len(stored) < 30, stored["error"].count()) == (True, 0)
        assert '"wasted_tokens": 0' in (tmp_path / "run/manifest.json").read_text()
        thaw.set()
        server.fault = None
        if trouble == "dead":
            server.start()
        assert sweep(server).code == 0


@pytest.mark.parametrize("changed", ["weights", "model"])
def test_a_server_that_comes_back_with_another_model_is_not_used(sweep, changed):
    with SglangMock(step_time=0.002) as server:

        def swap():
            setattr(server, changed, "/ckpt/step-2000")
            server.calls.clear()
            server.start()

        kill_at(server, 12, then=swap)
        result = sweep(server, timeouts={"engine": 2}, max_batch=1)
    assert (result.code, "now serves /ckpt/step-2000" in result.err, server.decodes) == (4, True, [])


def test_a_request_that_brings_the_server_down_each_time_fails_in_the_end(command, tmp_path):
    with SglangMock() as server:

        def crash(call, answer):
            if "What is 4" in tokenizer().decode(call.body["input_ids"]):
                server.kill()
                threading.Timer(0.1, server.start).start()

        server.fault = crash
        assert command("run", server.entry(max_batch=1)).code == 3
    assert samples(tmp_path / "run")["error"].count() == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, "revoked"), "HTTP 401: revoked; check the key"),
        (
            Answer({"error": {"message": "spent", "code": "insufficient_quota"}}, 429),
            "HTTP 429: spent; check the account",
        ),
    ],
)
def test_what_no_wait_mends_stops_the_run_at_once(sweep, answer, cause):
    with SglangMock(fault=after_survey(lambda number, *_: answer if number > 20 else None)) as server:
        result = sweep(server)
    assert (result.code, f"now answers {cause}" in result.err) == (4, True)


def test_a_model_whose_server_is_down_does_not_stop_the_others(command, chat, tmp_path):
    with SglangMock(fault=after_survey(lambda *_: error(502, "Bad gateway"))) as server:
        result = command("run", [server.entry(), chat.entry(), "sim"], "--local", timeouts={"engine": 1})
    assert result.code == 4
    assert dict(samples(tmp_path / "run")["model"].value_counts().rows()) == {"thinker": 6, "sim": 6}


@pytest.mark.usefixtures("ray_cluster")
def test_beside_a_model_on_ray_its_key_stays_in_the_driver(command, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVER_KEY", "set-after-ray-started")
    with SglangMock(key="set-after-ray-started") as server:
        assert command("run", ["sim", server.entry(api_key_env="SERVER_KEY")]).code == 0
    assert len(samples(tmp_path / "run")) == 12


def test_a_served_model_can_rate_the_replies_of_another(command, sglang, tmp_path):
    methods = {"name": "best_of_n", "samples": 2, "verifier": "policy"}
    assert command("run", ["sim", sglang.entry(evaluate=False)], "--local", methods=methods).code == 0
    scores = samples(tmp_path / "run")["candidates"].explode().struct["score"]
    assert (scores.is_between(1, 5).sum(), scores.n_unique() > 6) == (12, True)


def test_generate_gives_what_a_run_measured(command, sglang, tmp_path):
    model, method = sglang.entry(profile="prompted"), {"name": "n_spike", "threshold": 0.02}
    settings = {"budget": {"think": 60, "answer": 48}, "sampling": {"temperature": 0}}
    assert command("run", model, methods=method, prompts="raw", **settings).code == 0
    replies = acts_ray.generate(model, [f"What is {n} + 3?" for n in range(6)], method=method, **settings)
    measured = samples(tmp_path / "run").sort("gold")
    assert [(each.text, each.think_tokens) for each in replies] == measured["response", "think_tokens"].rows()

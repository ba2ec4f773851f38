import logging
import socket
import threading
import time
import traceback
from email.utils import formatdate
from itertools import count
from types import SimpleNamespace

import pytest

from acts_ray.engines.judge import request as requests
from acts_ray.engines.judge.asking import ask
from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.job.judges import resolve_judge
from acts_ray.prompts.briefs import PREFERENCE
from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.hashing import digest
from acts_ray.support.settings import check
from judge_server import JudgeServer, Reply, Request, completion, gpt5_rules, no_logprobs, refusal

KEY = "sk-0123456789/abcdefghij"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)


def at(server, **settings):
    usual = {"url": server.url, "model": "judge", "key_env": "OPENAI_API_KEY"}
    return JudgeEndpoint(**usual | {"requests_per_minute": 1e6, "concurrency": 1} | settings)


def prompts(n):
    return [(f"id{i}", str(i)) for i in range(n)]


def one(server, **settings):
    ((_, result),) = ask(at(server, **settings), prompts(1))
    return result


def until_error(replies, message, kind=ActsError):
    received = {}
    with pytest.raises(kind, match=message):
        received.update(replies)
    return received


def test_each_prompt_is_asked_once_and_gets_its_own_answer():
    with JudgeServer(lambda prompt: int(prompt) / 40, key=KEY) as server:
        results = list(ask(at(server, concurrency=4, url=server.url + "/"), prompts(41)))
    assert dict(results) == pytest.approx({f"id{i}": i / 40 for i in range(41)})
    assert len(results) == len(server.requests) == 41
    expected = {"model": "judge", "messages": [{"role": "user", "content": "0"}], "temperature": 0, "max_tokens": 16}
    assert expected | {"logprobs": True, "top_logprobs": 5} in [request.body for request in server.requests]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion("Both"), "neither A nor B: Both"),
        (Reply(body="<html>"), "not a chat completion"),
        (Reply(body="<html>", headers={"Content-Type": "text/html"}), "not a chat completion: <html>"),
        (Reply(body=[1]), "not a chat completion"),
        (Reply(body="null"), "not a chat completion"),
        (Reply(body={"error": {"message": "no credit"}}), "no credit"),
        (Reply(body={"choices": []}), "not a chat completion"),
        (Reply(400, "the prompt is too long"), "HTTP 400: the prompt is too long"),
    ],
)
def test_a_bad_reply_fails_its_prompt_alone(reply, message):
    with JudgeServer(script=[reply]) as server:
        results = dict(ask(at(server), prompts(2)))
    assert message in results["id0"]
    assert results["id1"] == 0.5
    assert server.prompts == ["0", "1"]


@pytest.mark.parametrize(("behaviour", "sent"), [({"logprobs": False}, 3), ({"rules": no_logprobs}, 4)])
def test_without_logprobs_the_text_decides(behaviour, sent):
    with JudgeServer(lambda prompt: 0.8 if prompt == "1" else 0.3, **behaviour) as server:
        assert dict(ask(at(server), prompts(3))) == {"id0": 0.0, "id1": 1.0, "id2": 0.0}
    assert len(server.requests) == sent


@pytest.mark.parametrize(("style", "sent"), [("bold", 40), ("tags", 41), ("field", 41), ("hidden", 41)])
def test_a_judge_that_thinks_or_writes_markdown_gives_its_verdicts(style, sent):
    with JudgeServer(lambda prompt: int(prompt) / 40, style=style) as server:
        results = dict(ask(at(server, concurrency=8), prompts(40)))
    assert results == pytest.approx({f"id{i}": i / 40 for i in range(40)})
    assert len(server.requests) == sent


@pytest.mark.parametrize(("max_tokens", "limit"), [(None, 8192), (500, 500)])
def test_the_rules_of_gpt5_are_learnt_once(capsys, max_tokens, limit):
    with JudgeServer(lambda prompt: int(prompt) % 2, rules=gpt5_rules, style="hidden") as server:
        results = dict(ask(at(server, concurrency=8, max_tokens=max_tokens), prompts(40)))
    assert results == {f"id{i}": i % 2 for i in range(40)}
    assert len(server.requests) == 3 + 40
    last = server.requests[-1].body
    assert (set(last), last["max_completion_tokens"]) == ({"model", "messages", "max_completion_tokens"}, limit)
    assert capsys.readouterr().err.count("takes no temperature") == 1


def test_a_refusal_that_says_the_limit_was_reached_raises_it():
    reached = refusal("Could not finish the message because max_tokens or model output limit was reached.")
    with JudgeServer(script=[reached]) as server:
        assert one(server) == 0.5
    assert [request.limit for request in server.requests] == [16, 8192]


@pytest.mark.parametrize("message", ["This model's maximum context length is 4096", "max_tokens is too large: 8192"])
def test_only_the_default_limit_gives_way_to_a_servers_lower_one(message):
    def rules(request):
        return refusal(message) if (request.limit or 0) > 4096 else None

    with JudgeServer(rules=rules, style="tags") as server:
        assert dict(ask(at(server), prompts(2))) == {"id0": 0.5, "id1": 0.5}
        assert message in one(server, max_tokens=5000)
    assert [request.limit for request in server.requests] == [16, 8192, None, None, 5000]


def test_a_refusal_that_no_change_cures_changes_no_later_request():
    with JudgeServer(lambda prompt: refusal("flagged: temperature logprobs") if prompt == "0" else 0.75) as server:
        assert dict(ask(at(server), prompts(2)))["id1"] == pytest.approx(0.75)
    assert server.requests[-1].body["temperature"] == 0


def test_extra_body_joins_the_request_and_wins():
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "low", "temperature": 0.6}
    with JudgeServer() as server:
        one(server, extra_body=extra)
    assert server.requests[0].body.items() >= extra.items()


@pytest.mark.parametrize(
    ("reply", "message", "sent"),
    [
        (gpt5_rules(Request(path="", headers={}, body={"max_tokens": 1}, time=0)), "Unsupported parameter", 10),
        (completion(None, reasoning="A"), "no answer outside its thinking", 6),
        (completion("<think>", finish="length"), "cut off; raise `max_tokens`", 6),
        (completion("**"), "neither A nor B", 5),
        (Reply(body={"error": {"message": "no credit"}}), "no credit", 5),
    ],
    ids=["400", "null", "think", "stars", "error"],
)
def test_identical_failures_end_the_run(reply, message, sent):
    with JudgeServer(lambda prompt: reply) as server:
        assert len(until_error(ask(at(server, concurrency=8), prompts(40)), f"failed 5 prompts.*{message}")) == 5
    assert (len(set(server.prompts)), len(server.requests)) == (5, sent)


def test_a_limit_that_the_job_sets_is_not_raised():
    with JudgeServer(style="tags") as server:
        until_error(ask(at(server, max_tokens=50), prompts(40)), "cut off")
    assert [request.limit for request in server.requests] == [50] * 5


def test_neither_details_nor_other_faults_hide_identical_failures():
    with JudgeServer(lambda prompt: completion(prompt) if int(prompt) % 2 else refusal(f"id {prompt}")) as server:
        until_error(ask(at(server), prompts(40)), "failed 5 prompts.*id 8")
    assert len(server.requests) == 9


def test_prompts_that_are_too_long_never_end_the_run():
    with JudgeServer(lambda prompt: refusal("This model's maximum context length is 2048 tokens.")) as server:
        results = dict(ask(at(server), prompts(12)))
    assert ["does not fit" in result for result in results.values()] == [True] * 12
    assert len(server.requests) == 12


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, None])
def test_passing_faults_are_retried(status):
    with JudgeServer(script=[Reply(status, headers={"Retry-After": "soon"})] * 2) as server:
        assert one(server) == 0.5
    assert len(server.requests) == 3


def test_a_timeout_is_retried(monkeypatch):
    monkeypatch.setattr(requests, "TIMEOUT_S", 0.3)
    monkeypatch.setattr(requests, "TIMEOUT_PER_TOKEN_S", 0)
    with JudgeServer(script=[Reply(stall=True)]) as server:
        assert one(server) == 0.5


# The next two check only that a wait was long enough, which a slow machine cannot break.
def test_retry_after_holds_back_other_prompts_too(monkeypatch):
    # The library's own wait is taken out, so that only the shared one is left.
    monkeypatch.setattr("openai._base_client.time", SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None}))
    with JudgeServer(script=[Reply(429, headers={"Retry-After": "0.3"})]) as server:
        assert one(server) == 0.5
    assert server.requests[1].time - server.requests[0].time >= 0.29


def test_the_rate_limit_is_shared_and_counts_retries():
    with JudgeServer(script=[None, Reply(500), Reply(500)]) as server:
        start = time.monotonic()
        list(ask(at(server, concurrency=8, requests_per_minute=600), prompts(6)))
    assert max(request.time for request in server.requests) - start >= 0.7


@pytest.mark.parametrize("value", ["86400", formatdate(time.time() + 86400, usegmt=True)], ids=["seconds", "date"])
def test_a_very_long_retry_after_ends_the_run(value):
    with JudgeServer(script=[Reply(429, headers={"Retry-After": value})]) as server:
        until_error(ask(at(server), prompts(5)), "HTTP 429.*a long wait")
    assert len(server.requests) == 1


def test_requests_overlap_and_prompts_are_taken_lazily():
    together, taken = threading.Barrier(3, timeout=30), count()
    endless = ((str(next(taken)), "prompt") for _ in count())
    with JudgeServer(lambda prompt: together.wait() / 2, script=[completion("A")]) as server:
        replies = ask(at(server, concurrency=3), endless)
        assert [type(next(replies)[1]) for _ in range(2)] == [float, float]
        replies.close()
    assert next(taken) == len(server.requests) == 1 + 3


def test_an_interruption_waits_for_no_reply():
    both, release, answered = threading.Barrier(2, timeout=30), threading.Event(), []

    def judge(prompt):
        both.wait()
        if prompt == "1":
            release.wait(30)
        answered.append(prompt)
        return 0.5

    with JudgeServer(judge, script=[completion("A")]) as server:
        replies = ask(at(server, concurrency=2), prompts(3))
        assert [next(replies)[0] for _ in range(2)] == ["id0", "id2"]
        with pytest.raises(KeyboardInterrupt):
            replies.throw(KeyboardInterrupt)
        assert answered == ["2"]
        release.set()


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_ends_the_run_after_what_was_paid_for(status):
    together = threading.Barrier(3, timeout=30)

    def judge(prompt):
        together.wait()
        if prompt == "3":
            return Reply(status)
        time.sleep(0.1)  # so that the refusal arrives first
        return 0.5

    with JudgeServer(lambda prompt: judge(prompt) if int(prompt) < 4 else Reply(status)) as server:
        server.script = [completion("A")]
        received = until_error(ask(at(server, concurrency=3), prompts(100)), f"HTTP {status}")
    assert received == {"id0": 1.0, "id1": 0.5, "id2": 0.5}
    assert len(server.requests) <= 6


def test_a_fault_in_the_prompts_loses_no_reply():
    def broken():
        yield from prompts(2)
        raise OSError("disk")

    with JudgeServer() as server:
        assert until_error(ask(at(server, concurrency=4), broken()), "disk", OSError) == {"id0": 0.5, "id1": 0.5}


def test_an_endpoint_that_stays_down_ends_the_run():
    with JudgeServer(lambda prompt: 0.5 if prompt == "0" else Reply(503)) as server:
        replies = ask(at(server), prompts(100), failed_before=dict(prompts(100)))
        assert until_error(replies, "failed 5 prompts.*HTTP 503")["id0"] == 0.5
    assert len(server.requests) == 1 + 5 * 6


def test_a_port_with_no_listener():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = JudgeEndpoint(url=f"http://127.0.0.1:{unused.getsockname()[1]}", model="m", requests_per_minute=1e6)
        assert len(until_error(ask(endpoint, prompts(100)), "ConnectError")) == 5


def test_prompts_that_always_fail_do_not_end_the_run():
    with JudgeServer(lambda prompt: 0.5 if int(prompt) % 2 else Reply(500)) as server:
        results = dict(ask(at(server), prompts(12)))
    assert [results[f"id{i}"] == 0.5 for i in range(12)] == [False, True] * 6
    assert "after retries: HTTP 500" in results["id6"]


def test_redirects_are_not_followed():
    with JudgeServer() as elsewhere:
        moved = Reply(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with JudgeServer(script=[moved]) as server:
            until_error(ask(at(server), prompts(2)), "HTTP 307.*redirects")
    assert not elsewhere.requests


def test_an_echoed_key_appears_nowhere(caplog):
    caplog.set_level(logging.DEBUG)
    echoes = [completion(KEY), Reply(body=KEY), Reply(400, KEY.replace("/", r"\/")), Reply(400, f"key {KEY[:15]}...")]
    echoes += [
        Reply(body={"error": KEY}),
        completion("A", finish=KEY),
        Reply(body=KEY, headers={"Content-Type": "a/b"}),
    ]
    shown = []
    with JudgeServer(script=echoes, key="another") as server, pytest.raises(ActsError, match="wrong key") as caught:
        shown.extend(result for _, result in ask(at(server), prompts(9)))
    assert len(shown) == 7
    shown += [repr(at(server)), caplog.text, *traceback.format_exception(caught.value)]
    assert "0123456789" not in "".join(shown)


def test_the_key_comes_from_the_named_variable(monkeypatch):
    monkeypatch.setenv("MY_KEY", "mine\n")
    with JudgeServer() as server:
        one(server, key_env="MY_KEY")
        one(server, key_env=None)
    assert [request.authorization for request in server.requests] == ["Bearer mine", None]


@pytest.mark.parametrize("key", ["", "sec\nret", "sécret"])
def test_a_missing_or_broken_key(monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with JudgeServer() as server:
        with pytest.raises(InputError, match="OPENAI_API_KEY"):
            at(server).check()
        until_error(ask(at(server), prompts(1)), "OPENAI_API_KEY", InputError)
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("url", "http://me:secret@127.0.0.1/v1"),
        ("url", "http://127.0.0.1/v1?key=secret"),
        ("url", "127.0.0.1:8000/v1"),
        ("url", "http://127.0.0.1:secret/v1"),
        ("key_env", "sk-secret"),
        ("extra_body", "secret"),
        ("extra_body", {"api_key": "secret"}),
        ("extra_body", {"fallbacks": [{"Authorization": "secret"}]}),
        ("extra_body", {"seed": b"secret"}),
        ("extra_body", {"model": "other"}),
        ("extra_body", {"max_completion_tokens": 100}),
        ("extra_body", {"stop": ["\n"]}),
        ("max_tokens", 1),
        ("concurrency", 0),
        ("requests_per_minute", 0),
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(name, value):
    with pytest.raises(InputError) as caught:
        check(JudgeEndpoint, {"url": "http://127.0.0.1/v1", "model": "judge", name: value})
    assert caught.value.place == (name,)
    assert "secret" not in str(caught.value)


def test_only_settings_that_can_change_verdicts_change_the_identity():
    def identity(**settings):
        return resolve_judge(
            JudgeEndpoint(url="http://127.0.0.1/v1", model="judge", **settings), [], PREFERENCE
        ).identity

    stored = digest("http://127.0.0.1/v1", "judge", PREFERENCE.prompt)
    assert identity() == identity(extra_body={}, max_tokens=None, concurrency=2, key_env="MY_KEY") == stored
    changes = [{"max_tokens": 100}, {"max_tokens": 200}, {"extra_body": {"seed": 1}}, {"extra_body": {"seed": 2}}]
    assert len({stored, *(identity(**change) for change in changes)}) == 5

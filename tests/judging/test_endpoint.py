import logging
import socket
import threading
import time
import traceback
from email.utils import formatdate
from itertools import count

import pytest

from acts_ray.engines import endpoint as client
from acts_ray.engines.endpoint import Endpoint, ask
from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.settings import check
from judge_server import JudgeServer, Reply, completion

KEY = "sk-0123456789/abcdefghij"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client, "BACKOFF_S", 0.001)


def at(server, **settings):
    usual = {"url": server.url, "model": "judge", "key_env": "OPENAI_API_KEY"}
    return Endpoint(**usual | {"requests_per_minute": 1e6, "concurrency": 1} | settings)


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
    expected = {"model": "judge", "messages": [{"role": "user", "content": "0"}], "temperature": 0, "max_tokens": 1}
    assert expected | {"logprobs": True, "top_logprobs": 5} in [request.body for request in server.requests]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (completion("A", {"A": 0.4, " A": 0.2, "B\n": 0.2, "The": 0.2}), 0.75),
        (completion(" B", {" B": 0.9, "The": 0.1}), 0.0),
        (completion("A\n"), 1.0),
        (completion("B", {}), 0.0),
    ],
)
def test_the_probability_is_normalised_over_the_choices(reply, expected):
    with JudgeServer(script=[reply]) as server:
        assert one(server) == pytest.approx(expected)


def test_other_choices():
    with JudgeServer(lambda prompt: 0.2, choices=("m", "M")) as server:
        assert dict(ask(at(server), prompts(1), ("M", "m"))) == pytest.approx({"id0": 0.8})


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion("Both"), "'Both', which is neither A nor B"),
        (completion("The", {"The": 0.99, "A": 0.01}), "neither"),
        (completion(None), "neither"),
        (Reply(body="<html>"), "not a chat completion: <html>"),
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


@pytest.mark.parametrize(("logprobs", "requests"), [("ignored", 3), ("rejected", 4)])
def test_without_logprobs_the_text_decides(logprobs, requests):
    with JudgeServer(lambda prompt: 0.8 if prompt == "1" else 0.3, logprobs=logprobs) as server:
        assert dict(ask(at(server), prompts(3))) == {"id0": 0.0, "id1": 1.0, "id2": 0.0}
    assert len(server.requests) == requests


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, None])
def test_passing_faults_are_retried(status):
    with JudgeServer(script=[Reply(status, headers={"Retry-After": "soon"})] * 2) as server:
        assert one(server) == 0.5
    assert len(server.requests) == 3


def test_a_timeout_is_retried(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_S", 0.3)
    with JudgeServer(script=[Reply(stall=True)]) as server:
        assert one(server) == 0.5


# The next three check only that a wait was long enough, which a slow machine cannot break.
def test_the_backoff_grows(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_S", 0.02)
    with JudgeServer(script=[Reply(500)] * 4) as server:
        one(server)
    assert server.requests[4].time - server.requests[3].time >= 0.12


def test_retry_after_holds_back_later_prompts_too(monkeypatch):
    monkeypatch.setattr(client, "ATTEMPTS", 1)
    with JudgeServer(script=[Reply(429, headers={"Retry-After": "0.3"})]) as server:
        list(ask(at(server), prompts(2)))
    assert server.prompts == ["0", "1"]
    assert server.requests[1].time - server.requests[0].time >= 0.3


def test_the_rate_limit_is_shared():
    with JudgeServer() as server:
        start = time.monotonic()
        list(ask(at(server, concurrency=8, requests_per_minute=600), prompts(8)))
    assert max(request.time for request in server.requests) - start >= 0.7


@pytest.mark.parametrize("value", ["86400", formatdate(time.time() + 86400, usegmt=True)], ids=["seconds", "date"])
def test_a_very_long_retry_after_ends_the_run(value):
    with JudgeServer(script=[Reply(429, headers={"Retry-After": value})]) as server:
        until_error(ask(at(server), prompts(5)), r"a wait of 8\d,\d+ s")
    assert len(server.requests) == 1


def test_requests_overlap_and_prompts_are_taken_lazily():
    together, taken = threading.Barrier(3, timeout=30), count()
    endless = ((str(next(taken)), "prompt") for _ in count())
    with JudgeServer(lambda prompt: together.wait() / 2) as server:
        replies = ask(at(server, concurrency=3), endless)
        assert isinstance(next(replies)[1], float)
        replies.close()
    assert next(taken) == len(server.requests) == 3


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_ends_the_run_after_what_was_paid_for(status):
    together = threading.Barrier(3, timeout=30)

    def judge(prompt):
        together.wait()
        if prompt == "0":
            return Reply(status)
        time.sleep(0.1)  # so that the refusal arrives first
        return 0.5

    with JudgeServer(lambda prompt: judge(prompt) if int(prompt) < 3 else Reply(status)) as server:
        received = until_error(ask(at(server, concurrency=3), prompts(100)), f"HTTP {status}")
    assert received == {"id1": 0.5, "id2": 0.5}
    assert len(server.requests) <= 5


def test_a_fault_in_the_prompts_loses_no_reply():
    def broken():
        yield from prompts(2)
        raise OSError("disk")

    with JudgeServer() as server:
        assert until_error(ask(at(server, concurrency=4), broken()), "disk", OSError) == {"id0": 0.5, "id1": 0.5}


def test_an_endpoint_that_stays_down_ends_the_run():
    with JudgeServer(lambda prompt: 0.5 if prompt == "0" else Reply(503)) as server:
        assert until_error(ask(at(server), prompts(100)), "3 prompts in a row.*HTTP 503")["id0"] == 0.5
    assert len(server.requests) == 1 + 3 * client.ATTEMPTS


def test_a_port_with_no_listener():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = Endpoint(url=f"http://127.0.0.1:{unused.getsockname()[1]}", model="m", requests_per_minute=1e6)
        assert len(until_error(ask(endpoint, prompts(100)), "ConnectError")) < 12


def test_prompts_that_always_fail_do_not_end_the_run():
    with JudgeServer(lambda prompt: 0.5 if int(prompt) % 2 else Reply(500)) as server:
        results = dict(ask(at(server), prompts(8)))
    assert [results[f"id{i}"] == 0.5 for i in range(8)] == [False, True] * 4
    assert "tried 6 times" in results["id6"]


def test_redirects_are_not_followed():
    with JudgeServer() as elsewhere:
        moved = Reply(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with JudgeServer(script=[moved]) as server:
            until_error(ask(at(server), prompts(2)), "HTTP 307.*redirects")
    assert not elsewhere.requests


def test_an_echoed_key_appears_nowhere(caplog):
    caplog.set_level(logging.DEBUG)
    echoes = [completion(KEY), Reply(body=KEY), Reply(400, KEY.replace("/", r"\/")), Reply(400, f"key {KEY[:15]}...")]
    shown = []
    with JudgeServer(script=echoes, key="another") as server, pytest.raises(ActsError, match="wrong key") as caught:
        shown.extend(result for _, result in ask(at(server), prompts(9)))
    assert len(shown) == 4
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
        ("concurrency", 0),
        ("requests_per_minute", 0),
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(name, value):
    with pytest.raises(InputError) as caught:
        check(Endpoint, {"url": "http://127.0.0.1/v1", "model": "judge", name: value})
    assert caught.value.place == (name,)
    assert "secret" not in str(caught.value)

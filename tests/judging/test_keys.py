"""Where a judge's key may go. Requests for other hosts end in a transport within this process."""

import httpx2
import pytest

from acts_ray.engines.judge.asking import ask
from acts_ray.job.datasets import job_settings
from acts_ray.job.judges import resolve_judge
from acts_ray.prompts.briefs import PREFERENCE
from acts_ray.support.errors import InputError
from judge_server import JudgeServer, completion


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai")
    monkeypatch.setenv("MY_KEY", "mine")
    # The `openai` client reads all of these.
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://ambient.invalid/v1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Gateway-Key: ambient\nAccept: ambient")


@pytest.fixture
def sent(monkeypatch):
    """The Authorization header of each request."""
    headers = []

    def reply(self, request):
        assert "ambient" not in f"{request.url} {request.headers.raw}"
        headers.append(request.headers.get("Authorization"))
        return httpx2.Response(200, json=completion("A").body)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", reply)
    return headers


def judge(url, **settings):
    return job_settings({"judge": {"url": url, "model": "judge"} | settings}).judge


@pytest.mark.parametrize(
    ("url", "settings", "header"),
    [
        ("https://api.openai.com/v1", {}, "Bearer openai"),
        ("https://API.OpenAI.com:443/v1/", {}, "Bearer openai"),
        ("https://api.openai.com/v1", {"key_env": None}, None),
        ("http://localhost:8000/v1", {}, None),
        ("http://[::1]:8000/v1", {"key_env": "MY_KEY"}, "Bearer mine"),
        ("https://judge.invalid/v1", {"key_env": "OPENAI_API_KEY"}, "Bearer openai"),
        ("http://judge.invalid/v1", {"key_env": None}, None),
        ("http://judge.invalid/v1", {"key_env": "MY_KEY", "allow_http": True}, "Bearer mine"),
    ],
)
def test_the_key_that_a_url_gets(sent, url, settings, header):
    assert list(ask(judge(url, **settings), [("id", "prompt")])) == [("id", 1.0)]
    assert sent == [header]


@pytest.mark.parametrize(
    "url",
    [
        "https://judge.invalid/v1",
        "http://api.openai.com/v1",
        "https://api.openai.com:8443/v1",
        "https://api.openai.com.judge.invalid/v1",
        "https://judge.invalid/api.openai.com/v1",
        "https://api.openai.com@judge.invalid/v1",
        "https://judge.invalid#api.openai.com",
        "https://api.op\N{CYRILLIC SMALL LETTER IE}nai.com/v1",
    ],
)
def test_the_default_key_goes_to_no_other_service(url):
    with pytest.raises(InputError, match=r"goes only to https://api\.openai\.com|may hold no credentials"):
        judge(url)


@pytest.mark.parametrize("host", ["judge.invalid", "192.0.2.1", "localhost.invalid", "127.0.0.1.invalid"])
def test_no_key_leaves_unencrypted_unless_the_job_says_so(host):
    with pytest.raises(InputError, match=r"MY_KEY would travel to .* unencrypted.*allow_http"):
        judge(f"http://{host}/v1", key_env="MY_KEY")


def test_a_local_judge_gets_only_a_key_that_is_named_and_never_by_proxy(monkeypatch):
    with JudgeServer() as server, JudgeServer() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for settings in ({}, {"key_env": "MY_KEY"}):
            list(ask(judge(server.url, **settings), [("id", "prompt")]))
    assert [request.authorization for request in server.requests] == [None, "Bearer mine"]
    assert not proxy.requests


def test_no_telemetry_is_sent():
    with JudgeServer() as server:
        list(ask(judge(server.url), [("id", "prompt")]))
    (request,) = server.requests
    assert set(request.headers) == {"host", "accept", "content-type", "content-length", "user-agent"}
    assert request.headers["user-agent"] == "acts-ray"


def test_a_url_in_place_of_a_name_is_not_repeated():
    with pytest.raises(InputError, match="give an endpoint as") as caught:
        resolve_judge("https://me:hunter2@judge.invalid/v1", [], PREFERENCE)
    assert "hunter2" not in str(caught.value)

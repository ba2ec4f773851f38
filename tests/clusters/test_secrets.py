"""What `acts submit` lets out. No request leaves this process."""

import os

import pytest
import requests
import yaml
from typer.testing import CliRunner

from acts_ray.cli.app import app
from acts_ray.runtime import submission
from acts_ray.support.errors import InputError


@pytest.fixture
def sent(monkeypatch):
    """The proxy, or None, of each request."""
    proxies = []

    def refuse(self, request, **options):
        proxies.append(requests.utils.select_proxy(request.url, options["proxies"]))
        raise requests.ConnectionError

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", refuse)
    # A machine that has never started Ray has no token.
    monkeypatch.setattr("ray.dashboard.modules.dashboard_sdk.get_auth_headers_if_auth_enabled", lambda headers: {})
    monkeypatch.setattr(
        os, "environ", {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    )
    return proxies


def submit(tmp_path, address, *arguments, **changes):
    """The message with which the command ends."""
    (tmp_path / "job.yaml").write_text(yaml.safe_dump({"models": "sim", "tasks": "dyck"} | changes))
    command = ["submit", str(tmp_path / "job.yaml"), "--address", address, "--out", "/run", *arguments]
    with pytest.raises(InputError) as caught:
        CliRunner().invoke(app, command, catch_exceptions=False)
    return str(caught.value)


@pytest.mark.parametrize(
    ("address", "arguments", "token", "requests_made"),
    [
        ("http://head.invalid:8265", [], True, 0),
        ("http://head.invalid:8265", ["--allow-http"], True, 1),
        ("http://head.invalid:8265", [], False, 1),
        ("https://head.invalid", [], True, 1),
        ("http://localhost:8265", [], True, 1),
    ],
)
def test_the_token_leaves_unencrypted_only_on_request(
    tmp_path, monkeypatch, sent, address, arguments, token, requests_made
):
    # Ray reads its mode once for a process, and other tests share this one.
    monkeypatch.setattr(submission, "is_token_auth_enabled", lambda: token)
    message = submit(tmp_path, address, *arguments)
    assert len(sent) == requests_made, message
    assert ("cannot reach" if requests_made else "would travel to head.invalid unencrypted") in message


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_a_forwarded_port_is_not_reached_by_proxy(tmp_path, sent, host):
    os.environ.update(http_proxy="http://proxy.invalid", NO_PROXY="other.invalid")
    submit(tmp_path, f"http://{host}:8265")
    assert sent == [None]


@pytest.mark.parametrize(
    ("query", "changes"),
    [
        ("?token=hunter2", {}),
        ("", {"models": {"id": "org/model", "options": {"hf_token": "hunter2"}}}),
        ("", {"models": "s3://me:hunter2@bucket/step-*"}),
        ("", {"models": "https://bucket.invalid/step-1?signature=hunter2"}),
        ("", {"models": {"id": "/step-1", "tokenizer": "gs://bucket/base?key=hunter2"}}),
        ("", {"mlflow": {"experiment": "nights", "uri": "https://me:hunter2@mlflow.invalid"}}),
        ("", {"mlflow": "https://me:hunter2@mlflow.invalid"}),
        ("", {"tasks": {"name": "alpacaeval", "judge": {"url": "https://me:hunter2@judge.invalid", "model": "m"}}}),
        ("", {"tasks": {"name": "alpacaeval", "judge": {"url": "https://judge.invalid", "api_key": "hunter2"}}}),
    ],
)
def test_a_secret_in_the_job_or_the_address_is_neither_sent_nor_shown(tmp_path, sent, query, changes):
    assert "hunter2" not in submit(tmp_path, f"http://127.0.0.1:8265{query}", **changes)
    assert not sent

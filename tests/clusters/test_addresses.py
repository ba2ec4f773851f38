"""An address where no cluster answers is passed over if it was only found, and is a fault if the user gave it."""

import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import grpc
import pytest
from ray._private import services
from ray.exceptions import AuthenticationError

from acts_ray.runtime import address
from clusters.nodes import Cluster, free_port
from running import acts, job_file, samples

TOKEN = "ray._private.authentication.grpc_authentication_client_interceptor._get_authentication_metadata_tuple"


@contextmanager
def closed():
    yield free_port()


@contextmanager
def silent():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@contextmanager
def web_server():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def other_grpc_server():
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield port
    server.stop(0).wait()


@pytest.fixture(params=[closed, silent, web_server, other_grpc_server])
def dead(request):
    with request.param() as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def left_behind(tmp_path, monkeypatch):
    """The file in which `ray start` leaves its address, on a machine with no other Ray, and short waits."""
    (tmp_path / "ray").mkdir()
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(services, "find_gcs_addresses", frozenset)
    monkeypatch.setattr(services, "get_node_ip_address", lambda: "127.0.0.1")
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray would wait here"))
    monkeypatch.setattr(address, "WAIT", 0.5)
    monkeypatch.setattr(TOKEN, tuple)  # whether this machine has one or not
    return tmp_path / "ray" / "ray_current_cluster"


def test_a_found_address_with_no_cluster_is_passed_over(left_behind, dead, capsys):
    left_behind.write_text(dead)
    assert address.choose_address() == "local"
    assert f"an earlier one left the address {dead}" in capsys.readouterr().err


@pytest.mark.parametrize("nodes", [set(), {"a live node"}])
def test_with_no_token_a_found_address_is_passed_over_unless_a_node_runs_here(left_behind, nodes, monkeypatch):
    monkeypatch.setattr(TOKEN, Mock(side_effect=AuthenticationError("no token")))
    monkeypatch.setattr(services, "find_node_ids", lambda: nodes)
    left_behind.write_text(found := f"127.0.0.1:{free_port()}")
    assert address.choose_address() == (found if nodes else "local")


@pytest.mark.parametrize("content", ["", "nonsense"])
def test_a_file_with_no_address_is_passed_over(left_behind, content):
    left_behind.write_text(content)
    assert address.choose_address() == "local"


@pytest.mark.parametrize("given", ["{}", "ray://{}", "auto"])
def test_a_given_address_with_no_cluster_is_a_fault(left_behind, dead, given, tmp_path, monkeypatch):
    left_behind.write_text(dead)
    monkeypatch.setenv("RAY_ADDRESS", given.format(dead))
    result = acts("run", job_file(tmp_path), "--out", tmp_path / "run")
    assert result.code == 4
    assert f"cannot join Ray at RAY_ADDRESS={given.format(dead)}" in result.err and dead in result.err


@pytest.mark.parametrize(
    ("given", "cause"),
    [("auto", "no Ray runs on this machine"), ("head", "HOST:PORT"), ("http://127.0.0.1:8265", "`acts submit`")],
)
def test_what_names_no_cluster_is_a_fault(left_behind, given, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", given)
    result = acts("run", job_file(tmp_path), "--out", tmp_path / "run")
    assert (result.code, cause in result.err) == (4, True)


def test_the_doctor_names_the_address(left_behind, monkeypatch):
    with silent() as port:
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{port}")
        result = acts("doctor", "--json")
    (finding,) = (each for each in json.loads(result.out) if each["subject"] == "ray")
    assert (result.code, finding["state"]) == (1, "error")
    assert f"{port}: nothing there answers" in finding["detail"]


def test_a_found_head_is_joined_while_it_lives_and_replaced_when_it_has_ended(tmp_path):
    with Cluster() as cluster:
        cluster.start()
        (cluster.folder / "ray").mkdir(exist_ok=True)
        (cluster.folder / "ray" / "ray_current_cluster").write_text(cluster.address)
        here = {"RAY_TMPDIR": str(cluster.folder)}

        def chosen(first="pass", **environment):
            code = f"from acts_ray.runtime.address import *; {first}; print(choose_address())"
            return cluster.run(sys.executable, "-c", code, environment=here | environment)[1].splitlines()[-1]

        def run(name):
            command = [sys.executable, "-m", "acts_ray", "run", job_file(tmp_path), "--no-report"]
            code, log = cluster.run(*command, "--out", tmp_path / name, environment=here)
            assert (code, len(samples(tmp_path / name))) == (0, 36), log
            return log

        assert "starting a new Ray" not in run("joined")
        assert not list((cluster.folder / "ray").glob("session_*"))
        assert chosen(RAY_AUTH_TOKEN="wrong") == cluster.address  # no second Ray may start beside it
        assert chosen("services.find_node_ids = set") == "local"  # as on a worker whose node has ended
        cluster.kill(cluster.processes("head"))
        assert "starting a new Ray" in run("started")

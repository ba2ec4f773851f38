import pytest

from acts_ray.engines.server import discovery, engine, host
from running import acts, job_file
from servers.chat_mock import ChatMock
from servers.sglang_mock import SglangMock


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for module in engine, host:
        monkeypatch.setattr(module, "FIRST_WAIT_S", 0.02)
    monkeypatch.setattr(discovery, "BUSY_WAITS", (0.01, 0.02, 0.04))


@pytest.fixture
def sglang():
    with SglangMock() as server:
        yield server


@pytest.fixture
def chat():
    with ChatMock() as server:
        yield server


@pytest.fixture
def command(tmp_path):
    """Runs `acts run` or `acts plan` on six sums. A run goes into `tmp_path / out`."""
    (tmp_path / "sums.csv").write_text("q,a\n" + "".join(f"What is {n} + 3?,{n + 3}\n" for n in range(6)))
    task = {"name": "sums", "path": "sums.csv", "input": "q", "target": "a", "grader": "number"}

    def run(verb, models, *arguments, out="run", **changes):
        job = job_file(tmp_path, **{"models": models, "tasks": task, "methods": "baseline", "seeds": 1} | changes)
        own = ["--out", tmp_path / out, "--no-report"] if verb == "run" else []
        return acts(verb, job, *own, *arguments)

    return run

"""A reader can follow the tutorial and the README. What the README does on a cluster is in clusters/test_submit.py."""

import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from acts_ray.runs.generate import call, model_cache
from manual import PAGES, ROOT, blocks, command_lines, commands, readme_command, save_files
from running import acts
from servers.chat_mock import ChatMock
from shared_data import DATA, needs_data

TUTORIAL = "docs/tutorial.md"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(call, "_cache", model_cache.ModelCache())


def succeeds(*arguments):
    done = acts(*arguments)
    assert done.code == 0, done.err
    return done.out


def viewed(*arguments):
    """Open the address that `acts view` prints, and press Ctrl-C."""
    with subprocess.Popen([sys.executable, "-m", "acts_ray", *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0]
            with build_opener(ProxyHandler({})).open(address, timeout=60) as reply:
                page = reply.read().decode()
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()
    return page


def shape(text):
    """Figures differ between machines, and with them the widths of columns."""
    return " ".join(re.sub(r"[-+]?\d[\d.,]*|─+", "#", text).split())


@pytest.mark.parametrize("limit", [1, pytest.param(None, marks=pytest.mark.slow)])
def test_the_tutorial(limit, tmp_path, capsys):
    """With a limit, the verdicts are others, so only the lines of output that hold no figure are compared."""
    save_files(TUTORIAL, tmp_path)
    _install, *steps = re.findall(r"^```(sh|text)\n(.*?)^```", PAGES[TUTORIAL], re.S | re.M)
    printed, is_whole = "", True
    for language, block in steps:
        if language == "text":
            for line in re.split("[\n…]", block):
                if is_whole or not re.search(r"\d", line):
                    assert shape(line) in shape(printed)
            continue
        ((program, *arguments),) = command_lines(block)
        is_whole = limit is None or arguments[0] == "plan"
        if program == "python":
            runpy.run_path(*arguments)
            printed = capsys.readouterr().out
        elif arguments[0] == "view":
            assert "one greedy reply" in viewed(*arguments)
        elif arguments[0] == "export" and limit:  # nothing is certified, so the policy is the vote
            assert "self_consistency" in acts(*arguments).err
        elif arguments[0] in ("run", "tune") and limit:
            is_unread = arguments[:2] == ["tune", "times.yaml"]  # and a report takes seconds
            printed = succeeds(*arguments, "--limit", limit, *["--no-report"] * is_unread)
        else:
            printed = succeeds(*arguments)
    for path in re.findall(r"`(runs/\S+)`", PAGES[TUTORIAL]):
        assert Path(path).exists()


def test_the_readme_shows_the_tutorials_quick_start():
    (verdict,) = blocks("text", "README.md")
    assert blocks("text", TUTORIAL)[0].startswith(verdict.strip())
    assert f"acts {' '.join(commands(TUTORIAL)[0])}\n" in (ROOT / "Makefile").read_text()


@needs_data
def test_the_readmes_job_plans(tmp_path):
    save_files("README.md", tmp_path)
    assert "600 samples" in succeeds(*readme_command("plan"), "--set", "models.engine=sim", "--data-dir", DATA)


def test_the_readmes_night_runs_with_no_cluster(tmp_path):
    save_files("README.md", tmp_path)
    line = " ".join(readme_command("submit")).replace("submit", "run")
    night = re.sub(r"--address \S+", "--local", line).replace("s3://my-bucket/", "").split()
    succeeds(*night, "--set", "models=sim", "--set", "tasks=modarith", "--limit", 2, "--no-report")
    assert "passed" in succeeds(*(word.removeprefix("s3://my-bucket/") for word in readme_command("history")))


def test_the_readmes_server_is_tuned_and_its_policy_applied(capsys):
    Path("mine.csv").write_text("question,answer\n" + "".join(f"What is {n} + 3?,{n + 3}\n" for n in range(6)))
    with ChatMock() as server:
        server.model = "Qwen/Qwen3-8B"
        succeeds(*(server.url if word.startswith("http:") else word for word in readme_command("tune")), "--no-report")
        exec(*blocks("python", "README.md"), {})
    assert capsys.readouterr().out == "The answer is 40.\n"  # this server adds, whatever it is asked

"""`acts view`, as a process of its own."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import psutil

from acts_analysis.report.finder import Query
from acts_analysis.report.live import LivePage
from acts_analysis.report.options import Options
from running import SIM, acts, job_file, run_locally, samples


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "acts_ray", *map(str, arguments)]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield process
        finally:
            process.kill()


def address_of(viewer):
    line = viewer.stdout.readline()
    assert line.startswith("Open http://"), line
    return line.split()[1]


def ask(url, name, **values):
    try:
        with urlopen(f"{url}{name}?{urlencode(values)}") as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def test_it_serves_every_sample_on_loopback_to_whoever_has_its_address(decoded):
    with started("view", decoded) as viewer:
        url = address_of(viewer)
        listening = [each.laddr for each in psutil.Process(viewer.pid).net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", urlsplit(url).port)]
        pages = (json.loads(ask(url, "samples", query=json.dumps({"page": page}))[1]) for page in range(10))
        ids = [sample["sample_id"] for page in pages for sample in page["samples"]]
        assert sorted(ids) == samples(decoded)["sample_id"].to_list()
        assert ask(url, "summary.csv") == (200, (decoded / "report/summary.csv").read_text())
        root = f"http://{urlsplit(url).netloc}/"
        assert {ask(root, name)[0] for name in ("", "samples", "other/samples", "%C3%A9/")} == {403}
        assert {ask(url, name)[0] for name in ("manifest.json", "../manifest.json", "figures/none.pdf")} == {404}
        assert [ask(url, "samples", query=query)[0] for query in ("{", '{"page": -1}', '{"show": "x"}')] == [400] * 3
        viewer.send_signal(signal.SIGINT)
        assert (viewer.wait(20), "Traceback" in viewer.stdout.read()) == (0, False)


def test_it_follows_a_run_to_its_end(reader, tmp_path):
    options = {"think_length": 40, "spike_rate": 0.1, "step_time": 0.002}
    job = job_file(tmp_path, models={"id": "sim", "max_batch": 4, "options": options}, methods="baseline", seeds=30)
    run = tmp_path / "run"
    with started("run", job, "--local", "--no-report", "--out", run) as driver:
        while not (run / "manifest.json").exists():
            assert driver.poll() is None, driver.stdout.read()
            time.sleep(0.01)
        driver.send_signal(signal.SIGSTOP)
        with started("view", run) as viewer:
            reader.open(address_of(viewer), "samples")
            reader.until("document.getElementById('live-state').textContent")
            assert reader.text("#live-state") == "Running: 0 of 180 samples read"
            driver.send_signal(signal.SIGCONT)
            assert driver.wait(120) == 0
            reader.page.locator("#sample-count", has_text="180 samples").wait_for(timeout=120_000)
            reader.page.locator("#live-state:empty").wait_for(state="attached", timeout=120_000)
            reader.page.close()  # before its viewer ends


def test_samples_and_figures_are_of_the_same_moment(tmp_path):
    run_locally(SIM | {"seeds": 1}, out=tmp_path, report=False)
    finder = LivePage([tmp_path], Options(resamples=100)).edition.finder
    run_locally(SIM | {"tasks": SIM["tasks"][0] | {"limit": 9}, "seeds": 1}, out=tmp_path, report=False)
    assert (len(samples(tmp_path)), finder.search(Query())["total"]) == (27, 18)


def test_a_file_that_changes_is_read_again(tmp_path):
    file = tmp_path / "theirs.csv"
    file.write_text("task,label,instance_id,correct\nt,a,0,true\n")
    live = LivePage([file], Options(resamples=100))
    assert not live.follow(is_running=False)
    file.write_text(file.read_text() + "t,a,1,false\n")
    deadline = time.monotonic() + 60
    while live.follow(is_running=False) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert live.edition.data.summary["accuracy"].to_list() == [0.5]


def test_what_it_cannot_serve_gets_one_message(decoded, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in acts("view", decoded, "--port", port).err
    for arguments in [tmp_path / "absent"], [decoded, "--baseline", "none such"]:
        refused = acts("view", *arguments)
        assert (refused.code, refused.out, len(refused.err.splitlines())) == (2, "", 1)

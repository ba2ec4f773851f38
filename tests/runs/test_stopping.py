"""A run that is told to stop commits, says how to go on, and exits."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from running import acts, job_file, samples, start_acts


def job(folder, step_time):
    options = {"think_length": 40, "spike_rate": 0.1, "step_time": step_time}
    return job_file(folder, models={"id": "sim", "max_batch": 4, "options": options}, seeds=12)


def stop_after_a_commit(driver, run, stop):
    """Returns how many samples were committed before the stop, and what the driver wrote."""
    try:
        deadline = time.monotonic() + 180
        while not list((run / "samples").glob("*.parquet")):
            assert driver.poll() is None, driver.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        before = len(samples(run))
        stop()
        return before, driver.communicate(timeout=60)[1]
    finally:
        driver.kill()


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_ends_a_run_resumable(ray_cluster, tmp_path, sent, code):
    run = tmp_path / "run"
    driver = start_acts(ray_cluster, "run", job(tmp_path, 0.004), "--out", run)
    before, said = stop_after_a_commit(driver, run, lambda: driver.send_signal(sent))
    assert driver.returncode == code, said
    assert said.splitlines()[-1].endswith(f"run the job again with --out {run}")
    assert not any(words in said for words in ("***", "Traceback"))
    finished = int(said.splitlines()[-2].partition("/")[0])
    assert before <= len(samples(run)) == finished < 216

    assert acts("run", job(tmp_path, 0.0), "--out", run, "--no-report").code == 0
    assert len(samples(run)) == 216


def test_a_signal_to_its_own_ray_too_fails_no_sample(tmp_path):
    def terminate_all():
        for process in [own := psutil.Process(driver.pid), *own.children(recursive=True)]:
            if process.is_running():
                process.terminate()

    run = tmp_path / "run"
    command = [sys.executable, "-m", "acts_ray", "run", job(tmp_path, 0.004), "--out", run]
    driver = subprocess.Popen(command, env=os.environ | {"RAY_ADDRESS": "local"}, text=True, stderr=subprocess.PIPE)
    before, said = stop_after_a_commit(driver, run, terminate_all)
    assert (driver.returncode, "What was committed is kept" in said, "***" in said) == (143, True, False), said
    assert len(samples(run)) >= before
    assert samples(run)["error"].is_null().all()

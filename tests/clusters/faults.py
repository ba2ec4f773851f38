"""A sweep on a cluster, the faults that can befall it, and the check that it ends whole."""

import io
import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal
from pyarrow import fs

from acts_analysis.io.locations import TEMPORARY
from clusters.nodes import until
from clusters.spot import spot_service
from running import joined_tokens

ACTS = [sys.executable, "-m", "acts_ray"]
JOB = {
    "models": {"id": "sim", "gpus": 1, "max_batch": 4, "options": {"think_length": 40, "spike_rate": 0.1}},
    "tasks": {"name": "mine", "path": "mine.csv", "grader": "number"},
    "methods": ["baseline", {"name": "n_spike", "threshold": 0.05, "n": [1, 2]}, "saboteur:plain"],
    "budget": {"think": 60, "answer": 48},
    "replicas": {"min": 1, "max": 2},
    "timeouts": {"engine": 6},
}
NEXT_PART = f"samples/.part-000000.parquet{TEMPORARY}"


def write_job(folder, questions):
    rows = [f"Number {index}?,{index % 10}" for index in range(questions)]
    (folder / "mine.csv").write_text("\n".join(["question,answer", *rows, "Poison?,77"]))
    shutil.copy(Path(__file__).with_name("saboteur.py"), folder)
    (folder / "job.yaml").write_text(json.dumps(JOB))
    return folder / "job.yaml"


class Sweep:
    """One run, over as many drivers as it takes. The nodes' ACTS_TEST_ORDERS is `orders`."""

    def __init__(self, cluster, store, orders, job, out):
        self.cluster, self.store, self.orders, self.job, self.out = cluster, store, orders, job, str(out)
        self.on_s3 = self.out.startswith("s3://")
        self.driver = self.submitted = None

    def start(self, submitted):
        command = ["submit", "--address", self.cluster.url] if submitted else ["run"]
        self.submitted, joined = submitted, {} if submitted else {"RAY_ADDRESS": self.cluster.address}
        arguments = [*command, self.job, "--out", self.out, "--no-report"]
        self.driver = self.cluster.spawn("client", *ACTS, *arguments, environment=joined)

    def go_on(self, submitted):
        """Have it decoding slowly and committing. False if it has finished instead."""
        (self.orders / "slow").touch()
        if not self.driver:
            self.start(submitted)
        before = len(self.rows("samples"))
        until(lambda: self.driver.poll() is not None or len(self.rows("samples")) > before, "a commit")
        return self.driver.poll() is None

    def ends(self, code, saying=""):
        ended, log = self.driver.wait(600), self.driver.log.read_text()
        assert ended in (code if isinstance(code, tuple) else (code,)), log
        assert saying in log, log
        assert "Traceback" not in log, log
        self.driver = None
        until(lambda: not self.cluster.leftovers(), "every replica, grader and driver to end", 30)

    def says(self, text, times):
        until(lambda: self.said(text) >= times or self.driver.poll() is not None, repr(text))
        assert self.said(text) >= times, self.driver.log.read_text()

    def said(self, text):
        return self.driver.log.read_text().count(text)

    def finish(self, code=0):
        (self.orders / "slow").unlink(missing_ok=True)
        if not self.driver:
            self.start(submitted=False)
        self.ends(code)

    def rows(self, table):
        """As a user would read them at any moment: each file whole, and no sample twice."""
        store, root = (self.store.direct, self.out[5:]) if self.on_s3 else (fs.LocalFileSystem(), self.out)
        files = store.get_file_info(fs.FileSelector(f"{root}/{table}", allow_not_found=True))
        parts = [_read(store, file.path) for file in files if file.extension == "parquet"]
        rows = pl.concat(parts) if parts else pl.DataFrame()
        key = ["sample_id"] if table == "samples" else ["unit_id", "branch_id", "start"]
        assert rows.is_empty() or rows.select(key).is_unique().all()
        return rows.sort(key) if parts else rows

    def check(self, undisturbed):
        assert_frame_equal(self.rows("samples"), undisturbed.rows("samples"))
        assert joined_tokens(self.rows("traces")) == joined_tokens(undisturbed.rows("traces"))


def _read(store, path):
    """Arrow cuts an object that grows between its two requests; a stored half would stay a half."""
    for _ in range(3):
        with store.open_input_file(path) as file:
            if (content := file.read()).endswith(b"PAR1"):
                break
    return pl.read_parquet(io.BytesIO(content))


def _working(sweep):
    """A replica that has loaded: it has started its grader."""
    return until(lambda: [each for each in sweep.cluster.replicas() if _has_child(each)], "a working replica")[0]


def _has_child(process):
    with suppress(Exception):
        return process.children()


def _plant(make):
    """In place of the next temporary file, which exists for a moment at each commit."""

    def attempt():
        with suppress(FileExistsError):
            make()
            return True

    until(attempt, "a pause between commits")


def replica_killed(sweep):
    before = sweep.said("lost a replica")
    _working(sweep).kill()
    sweep.says("lost a replica", before + 1)


def writer_killed(sweep):
    before = sweep.said("lost a writer")
    sweep.cluster.kill(until(sweep.cluster.writers, "a writer"))
    sweep.says("lost a writer", before + 1)


def driver_killed_while_writers_store(sweep):
    until(sweep.cluster.writers, "a writer")
    before = len(sweep.rows("traces"))
    until(lambda: len(sweep.rows("traces")) > before, "a commit")
    sweep.store.halted.clear()
    sweep.store.halt_at = f"PUT /{sweep.out[5:]}/traces/".encode()
    assert sweep.store.halted.wait(60)
    _kill_driver(sweep)


def node_killed(sweep):
    before = sweep.said("its node is gone")
    sweep.cluster.add_worker(sweep.cluster.kill_worker(_working(sweep).node))
    sweep.says("its node is gone", before + 1)
    sweep.cluster.wait_for_workers()


def node_drained(sweep):
    """As on EC2: the node's watcher sees the notice, and tells Ray."""

    def give_notice(node):
        watcher = [sys.executable, "-m", "acts_ray.runtime.spot_notice", "--address", sweep.cluster.address]
        with spot_service(notice=True) as endpoint:
            environment = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint}
            code, log = sweep.cluster.run(*watcher, "--node-id", sweep.cluster.node_id(node), environment=environment)
        assert code == 0, log

    _leave(sweep, give_notice)


def pod_evicted(sweep):
    """As on Kubernetes: SIGTERM to the node's first process."""

    def terminate(node):
        (first,) = (each for each in sweep.cluster.processes(node) if "--block" in each.title)
        first.terminate()

    _leave(sweep, terminate)


def _leave(sweep, give_notice):
    replica, notices, losses = _working(sweep), sweep.said("notice to leave"), sweep.said("lost a replica")
    give_notice(replica.node)
    sweep.says("notice to leave", notices + 1)
    until(lambda: not replica.is_running(), "the replica to hand over and end")
    sweep.cluster.add_worker(sweep.cluster.kill_worker(replica.node))
    sweep.cluster.wait_for_workers()
    assert sweep.said("lost a replica") == losses


def engine_raises(sweep):
    before = sweep.said("out of memory")
    (sweep.orders / "raise").touch()
    sweep.says("out of memory", before + 1)


def engine_hangs(sweep):
    before = sweep.said("timeouts.engine")
    (sweep.orders / "hang").touch()
    sweep.says("timeouts.engine", before + 1)


def model_cannot_load(sweep):
    (sweep.orders / "unloadable").touch()

    def ended():
        sweep.cluster.kill(filter(_has_child, sweep.cluster.replicas()))
        return sweep.driver.poll() is not None

    until(ended, "the run to end")
    sweep.ends(4, "cannot load sim: RuntimeError: no such weights")
    (sweep.orders / "unloadable").unlink()


def driver_killed_in_mid_write(sweep):
    if sweep.on_s3:
        sweep.store.halted.clear()
        sweep.store.halt_at = f"PUT /{sweep.out[5:]}/samples/".encode()
        assert sweep.store.halted.wait(60)
    else:  # it blocks on opening a pipe: after the traces, and before their samples
        _plant(lambda: os.mkfifo(Path(sweep.out, NEXT_PART)))
        until(lambda: set(sweep.rows("traces")["unit_id"]) - set(sweep.rows("samples")["unit_id"]), "more traces")
    _kill_driver(sweep)


def _kill_driver(sweep):
    sweep.cluster.kill(each for each in sweep.cluster.processes() if "-m acts_ray run" in each.title)
    sweep.store.halt_at = None
    sweep.ends(4 if sweep.submitted else -signal.SIGKILL)


def job_stopped(sweep):
    (job,) = filter(None, sweep.cluster.running_jobs())
    assert sweep.cluster.run("ray", "job", "stop", "--no-wait", "--address", sweep.cluster.url, job)[0] == 0
    sweep.ends(4, "the job was stopped")


def ctrl_c(sweep):
    sweep.driver.send_signal(signal.SIGINT)
    sweep.ends(130, "What was committed is kept")


def storage_down(sweep):
    failed, back = sweep.said("Trying again"), sweep.said("storage is back")
    sweep.store.down = True
    sweep.says("Trying again", failed + 1)
    time.sleep(2)
    sweep.store.down = False
    sweep.says("storage is back", back + 1)


def disk_full(sweep):
    _plant(lambda: Path(sweep.out, NEXT_PART).symlink_to("/dev/full"))
    sweep.ends(4, "No space left on device")


def poisonous_unit(sweep):
    """The last fault of a sweep, since that unit comes last."""
    (sweep.orders / "poison").touch()
    sweep.finish(code=3)
    (sweep.orders / "poison").unlink()
    rows = sweep.rows("samples")
    assert rows["error"].str.contains("killed every replica").fill_null(False).equals(rows["gold"] == "77")


def possible(sweep):
    faults = [replica_killed, node_killed, node_drained, pod_evicted, engine_raises, engine_hangs, model_cannot_load]
    faults += [writer_killed, driver_killed_in_mid_write, *[driver_killed_while_writers_store] * sweep.on_s3]
    return [*faults, job_stopped if sweep.submitted else ctrl_c, storage_down if sweep.on_s3 else disk_full]

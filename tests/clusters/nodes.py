"""A real Ray cluster on this machine: nodes with logical GPUs, a token, and a folder each."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

QUICK = {  # so that a dead node is noticed in seconds
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_failure_threshold": "3",
}

# Below the ports that the system gives to outgoing connections, which could take one before its server binds it.
# Each pytest worker has a range of its own.
_FIRST_PORT = 20_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = iter(range(_FIRST_PORT, _FIRST_PORT + 1000))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


class Cluster:
    """Every process that it starts inherits a mark, by which it is found. No other is ever signalled."""

    def __init__(self, environment=()):
        self.folder = Path(tempfile.mkdtemp(prefix="acts-", dir="/tmp"))  # the paths of Ray's sockets must be short
        self.address, self._dashboard = f"127.0.0.1:{free_port()}", free_port()
        self.url, self._token = f"http://127.0.0.1:{self._dashboard}", secrets.token_hex(32)
        self.metrics_port = free_port()  # the head's
        self.workers, self._started = {}, []
        self.environment = os.environ | QUICK | dict(environment)
        self.environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": self._token, "RAY_USAGE_STATS_ENABLED": "0"}
        self.environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.environment |= {"SPT_NOENV": "1", "TMPDIR": str(self.folder)}  # or a process's title overwrites its mark
        self.environment.pop("RAY_ADDRESS", None)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self._started if failure else ():
            print(process.args, process.log.read_text()[-2000:], sep="\n")
        while processes := self.processes():
            self.kill(processes)
            time.sleep(0.1)
        for process in self._started:
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, *gpus, options=(), environment=()):
        """A head with no CPUs, and a worker for each count of GPUs."""
        ports = [f"--port={self.address.partition(':')[2]}", f"--dashboard-port={self._dashboard}"]
        ports += [f"--ray-client-server-port={free_port()}", f"--metrics-export-port={self.metrics_port}"]
        self._node("head", ["--head", "--num-cpus=0", "--num-gpus=0", *ports, *options], dict(environment))
        until(self._has_a_head, "the head")
        for count in gpus:
            self.add_worker(count)
        if gpus:
            self.wait_for_workers()
        return self

    def start_autoscaling(self, gpus, most):
        """Ray's own autoscaler, with its provider of local nodes."""
        worker = {"resources": {"CPU": 1, "GPU": gpus, "object_store_memory": 80_000_000}, "max_workers": most}
        types = {"ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0}, "gpu": worker}
        provider = {"type": "fake_multinode", "gcs_address": self.address, "use_node_id_as_ip": True}
        provider |= dict.fromkeys(["disable_node_updaters", "disable_launch_config_check", "launch_multiple"], True)
        config = {"cluster_name": "acts", "max_workers": most, "idle_timeout_minutes": 0.05, "upscaling_speed": 8}
        config |= {"provider": provider, "head_node_type": "ray.head.default", "auth": {}, "docker": {}}
        config["available_node_types"] = {name: each | {"node_config": {}} for name, each in types.items()}
        config |= {"file_mounts": {}, "cluster_synced_files": [], "file_mounts_sync_continuously": False}
        for step in ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"):
            config[f"{step}_commands"] = []
        (path := self.folder / "autoscaling.json").write_text(json.dumps(config))
        fake = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "0", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        return self.start(options=[f"--autoscaling-config={path}"], environment=fake)

    def add_worker(self, gpus):
        name = f"worker{len(self._started)}"
        self.workers[name] = gpus
        self._node(name, [f"--address={self.address}", "--num-cpus=1", f"--num-gpus={gpus}"], {})

    def wait_for_workers(self):
        until(lambda: self.live_workers() == len(self.workers), "the workers")

    def kill_worker(self, name):
        self.kill(self.processes(name))
        return self.workers.pop(name)

    def node_id(self, name):
        (raylet,) = (each for each in self.processes(name) if "--raylet_socket_name" in each.title)
        return re.search(r"--node_id=(\w+)", raylet.title)[1]

    def live_workers(self):
        return sum(not node["is_head_node"] for node in self._live_nodes())

    def running_jobs(self):
        return [job["submission_id"] for job in self._get("/api/jobs/") if job["status"] == "RUNNING"]

    def job(self, submission_id):
        return self._get(f"/api/jobs/{submission_id}")

    def actors(self):
        """The live replicas, as the dashboard lists them."""
        actors = self._get("/api/v0/actors?detail=true&limit=10000")["data"]["result"]["result"]
        return [actor for actor in actors if actor["state"] == "ALIVE" and actor["class_name"] == "RayReplica"]

    def metrics(self):
        return self._fetch(f"http://127.0.0.1:{self.metrics_port}/metrics").text

    def processes(self, node=""):
        found = []
        for process in psutil.process_iter(["environ", "cmdline"]):
            folder, _, name = (process.info["environ"] or {}).get("ACTS_TEST_NODE", "").partition("#")
            if folder == str(self.folder) and node in ("", name):
                process.node, process.title = name, " ".join(process.info["cmdline"] or ())
                found.append(process)
        return found

    def replicas(self):
        return [process for process in self.processes() if process.title.startswith("ray::RayReplica")]

    def writers(self):
        return [process for process in self.processes() if process.title.startswith("ray::PartStorer")]

    def leftovers(self):
        """Replicas, writers, graders and drivers."""
        return self.replicas() + self.writers() + [each for each in self.processes() if "-m acts_ray" in each.title]

    def kill(self, processes):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def spawn(self, name, *command, cwd=None, environment=()):
        """Its output goes to the file `process.log`."""
        (home := self.folder / f"{name}-{len(self._started)}").mkdir()
        marked = self.environment | dict(environment) | {"ACTS_TEST_NODE": f"{self.folder}#{name}"}
        with (log := home.with_suffix(".log")).open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(list(map(str, command)), cwd=cwd or home, env=marked, **streams)
        process.log = log
        self._started.append(process)
        return process

    def run(self, *command, **options):
        process = self.spawn("client", *command, **options)
        return process.wait(300), process.log.read_text()

    def _node(self, name, options, environment):
        ports = ["--dashboard-agent-listen-port", "--min-worker-port", "--max-worker-port"]
        shared = ["--block", "--node-ip-address=127.0.0.1", "--object-store-memory=80000000"]
        shared.append(f"--temp-dir={self.folder / name}")  # or each node unpacks a job over the others' copy
        self.spawn(name, "ray", "start", *shared, *(f"{port}=0" for port in ports), *options, environment=environment)

    def _has_a_head(self):
        """The dashboard answers before the head's own node has started."""
        assert self._started[0].poll() is None, self._started[0].log.read_text()
        with suppress(httpx.HTTPError, KeyError):
            return self._live_nodes()

    def _live_nodes(self):
        nodes = self._get("/api/v0/nodes?limit=1000")["data"]["result"]["result"]
        return [node for node in nodes if node["state"] == "ALIVE"]

    def _get(self, path):
        return self._fetch(self.url + path).json()

    def _fetch(self, url):
        headers = {"Authorization": f"Bearer {self._token}"}
        return httpx.get(url, headers=headers, timeout=30, trust_env=False).raise_for_status()

"""A run beside other busy processes."""

import os
import re
import subprocess
import sys

import pytest
import ray

from acts_ray.runtime import pace
from acts_ray.runtime.connection import unhindered


def test_an_actor_gets_an_ordinary_priority_where_the_cluster_has_not_set_one(ray_cluster, monkeypatch):
    def niceness(environment):
        return ray.get(ray.remote(runtime_env=environment)(lambda: os.nice(0)).remote())

    monkeypatch.delenv("RAY_worker_niceness")
    assert niceness(unhindered()) == os.nice(0) < niceness({"env_vars": {"RAY_worker_niceness": "15"}})


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU's OpenMP has a count of spins")
def test_threads_that_wait_spin_only_briefly_unless_the_user_says_otherwise():
    def spins(**given):
        environment = {key: value for key, value in os.environ.items() if "OMP_" not in key} | given
        command = [sys.executable, "-c", "import acts_ray, torch"]
        shown = subprocess.run(
            command, env=environment | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True, text=True
        )
        return int(re.search(r"GOMP_SPINCOUNT = '(\d+)'", shown.stderr)[1])

    assert 0 < spins() < 10_000 < 1_000_000 < spins(OMP_WAIT_POLICY="ACTIVE")


def warnings_of(spells, monkeypatch):
    """Each spell of a minute has a rate for each replica, and the replicas that have units waiting."""
    now, tokens, slowdown, found = 0.0, 0, pace.Slowdown(), []
    monkeypatch.setattr(pace, "monotonic", lambda: now)
    for rate, fed in spells:
        for _ in range(60):
            now, tokens = now + 1, tokens + rate * max(1, fed)
            found += filter(None, [slowdown.update(tokens=tokens, fed=fed)])
    return found


def test_each_collapse_of_the_rate_gets_one_warning(monkeypatch):
    first, _ = warnings_of([(400, 1), (20, 1), (20, 1), (400, 1), (0, 1)], monkeypatch)
    assert "has done 400" in first


def test_the_end_of_a_run_or_the_loss_of_replicas_is_no_collapse(monkeypatch):
    assert not warnings_of([(400, 8), (400, 1), (200, 1), (5, 0), (5, 0)], monkeypatch)

"""How replicas take and give back a cluster's GPUs."""

import time

import pytest

from clusters import faults
from clusters.five_nights import LOSS, five_nights, simulated_job
from clusters.nodes import Cluster, until
from running import SIM, job_file, samples


def start(cluster, folder, **changes):
    arguments = ["run", job_file(folder, **changes), "--out", folder / "run", "--no-report"]
    return cluster.spawn("client", *faults.ACTS, *arguments, environment={"RAY_ADDRESS": cluster.address})


def model(name, gpus, length):
    return {"id": "sim", "name": name, "gpus": gpus, "max_batch": 2, "options": {"think_length": length}}


@pytest.mark.slow
def test_models_of_any_size_share_the_gpus_and_none_is_loaded_again_and_again(cluster, tmp_path):
    models = [model("whole", 1, 30), model("parallel", 2, 40), model("half", 0.5, 50)]
    for each in models:
        each["options"]["step_time"] = 0.01
    driver, seen = start(cluster, tmp_path, models=models, seeds=6, replicas={"max": 4}), set()
    while driver.poll() is None:
        seen |= {replica.pid for replica in cluster.replicas()}
        time.sleep(0.2)
    assert driver.returncode == 0, driver.log.read_text()
    assert len(samples(tmp_path / "run")) == 3 * 6 * 6 * 3
    assert 3 <= len(seen) <= 3 + 1 + 4


@pytest.mark.slow
def test_ray_scales_up_from_zero_for_a_run_and_down_after_it(store, tmp_path):
    with Cluster({"ACTS_TEST_ORDERS": str(tmp_path)}) as cluster:
        cluster.start_autoscaling(gpus=1, most=2)
        assert cluster.live_workers() == 0
        sweep = faults.Sweep(cluster, store, tmp_path, faults.write_job(tmp_path, 600), tmp_path / "run")
        assert sweep.go_on(submitted=False), sweep.driver.log.read_text()
        until(lambda: len({replica.ppid() for replica in cluster.replicas()}) == 2, "a replica on each of two nodes")
        sweep.finish()
        assert len(sweep.rows("samples")) == 601 * 4
        until(lambda: cluster.live_workers() == 0, "the workers to go")

        (folder := tmp_path / "too-large").mkdir()
        driver = start(cluster, folder, models=SIM["models"][0] | {"gpus": 2}, timeouts={"resources": 2})
        assert driver.wait(120) == 4
        assert "waited 2 s (timeouts.resources) for a node with 2 free GPUs" in driver.log.read_text()


@pytest.mark.slow
def test_five_nights_outlive_a_node_and_catch_a_drift(store, tmp_path):
    codes, logs, history = five_nights(store, tmp_path, simulated_job)
    assert (codes[:2], codes[-1]) == ([0, 0], 1), logs[-1]
    assert "Regression: against the reference" in logs[-1]
    assert ["its node is gone" in log for log in logs] == [night == LOSS for night in range(1, 6)]
    first, *_, last = nights = history["nights"]
    assert (history["reference"], last["state"]) == (first["night"], "regressed")
    assert all(night["gpu_hours"] > 0 and not night["models"][1]["without_verdict"] for night in nights)
    base, trained = last["models"]
    assert (base["change"], trained["verdict"], trained["line"]) == (0, "worse", "step-1000 → step-5000")
    assert "step-1000 → step-5000" in (tmp_path / "report/index.html").read_text()

"""A tune on a cluster."""

import pytest

import acts_analysis
from acts_analysis.io.locations import locate
from clusters.faults import ACTS
from clusters.nodes import Cluster, until
from tuned_jobs import MODEL, tune, write_job, write_prompts


def answer(run):
    return acts_analysis.recommend(acts_analysis.read_results(run)).to_dicts()


def test_a_submitted_tune_gives_the_local_answer(cluster, s3, tmp_path):
    write_prompts(tmp_path)
    options = ["--address", cluster.url, "--out", s3, "--no-report", "--tune", "--max-loss", "0.2"]
    code, log = cluster.run(*ACTS, "submit", write_job(tmp_path), *options)
    assert (code, "Deploy: " in log) == (0, True), log
    tune(tmp_path, "--max-loss", 0.2)
    assert answer(s3) == answer(tmp_path / "run")
    assert locate(f"{s3}/policy.yaml").read_bytes() == (tmp_path / "run/policy.yaml").read_bytes()


@pytest.mark.slow
def test_so_it_does_on_sixteen_replicas_of_which_a_node_is_killed(tmp_path):
    write_prompts(tmp_path, 700)
    changes = {"tune": {"max_loss": 0.03}, "replicas": 16}
    slow = MODEL | {"gpus": 1, "max_batch": 4, "options": MODEL["options"] | {"step_time": 0.05}}
    with Cluster() as cluster:
        cluster.start(4, 4, 4, 4)
        options = ["--address", cluster.url, "--out", tmp_path / "there", "--no-report", "--tune"]
        client = cluster.spawn("client", *ACTS, "submit", write_job(tmp_path, models=slow, **changes), *options)
        until(lambda: "16 running" in client.log.read_text(), "all replicas to load", 300)
        cluster.add_worker(cluster.kill_worker(cluster.replicas()[0].node))
        assert client.wait(600) == 0 and "its node is gone" in client.log.read_text(), client.log.read_text()
    tune(tmp_path, **changes)
    assert answer(tmp_path / "there") == answer(tmp_path / "run")

"""A tune on a cluster."""

import pytest

import acts_analysis
from acts_analysis.io.locations import locate
from clusters.disturbed_tune import CHANGES, disturbed_tune
from clusters.faults import ACTS
from tuned_jobs import tune, write_job, write_prompts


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
    there = disturbed_tune(tmp_path)
    tune(tmp_path, **CHANGES)
    assert answer(there) == answer(tmp_path / "run")

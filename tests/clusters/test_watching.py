"""What a running job shows in Ray's dashboard and metrics."""

import json
import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from acts_ray.runtime.metrics import METRICS
from clusters import faults
from clusters.nodes import until
from running import job_file

DASHBOARD = json.loads((Path(__file__).parents[2] / "cluster/grafana-dashboard.json").read_text())


def scrape(cluster, job):
    found = (each for family in text_string_to_metric_families(cluster.metrics()) for each in family.samples)
    return [each for each in found if each.labels.get("job_name") == job]


def test_models_run_side_by_side_under_their_names_and_export_every_metric(cluster, tmp_path):
    def model(name, gpus):
        options = {"think_length": 20 + gpus, "step_time": 0.05}
        return {"id": "sim", "name": name, "gpus": gpus, "max_batch": 2, "options": options}

    job = job_file(tmp_path, name="watched", models=[model("small", 1), model("large", 2)], seeds=100)
    arguments = ["run", job, "--out", tmp_path / "run"]
    driver = cluster.spawn("client", *faults.ACTS, *arguments, environment={"RAY_ADDRESS": cluster.address})

    def whole():
        assert driver.poll() is None, driver.log.read_text()
        found = scrape(cluster, "watched")
        shares = [each for each in found if each.name == "ray_acts_prefix_cache_share"]
        return found if len(shares) == 2 else None

    def value(name, **tags):
        return sum(each.value for each in series if each.name == f"ray_{name}" and tags.items() <= each.labels.items())

    try:
        series = until(whole, "the metrics of both models")
        actors = cluster.actors()
    finally:
        driver.terminate()
        driver.wait(60)
    assert {each.name for each in series} == {f"ray_{name}" for name in METRICS}
    assert 0 < value("acts_done") < value("acts_planned") == 2 * 6 * 100 * 3
    assert (value("acts_replicas", state="running"), value("acts_failed"), value("acts_wasted_tokens")) == (2, 0, 0)
    assert value("acts_gpu_hours", model="large") > 0 < value("acts_decoded_tokens", model="small")
    assert value("acts_gpu_hours", phase="loading") > 0.1 / 3600  # no process starts and imports Arrow that fast
    assert sorted(actor["repr_name"] for actor in actors) == ["watched: large", "watched: small"]


def test_the_dashboard_draws_every_metric_and_no_other():
    queries = " ".join(target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"])
    assert set(re.findall(r"ray_(acts_\w+)", queries)) == set(METRICS)

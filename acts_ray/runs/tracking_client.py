"""A program that sends a summary, on its standard input, to MLflow. It prints the run's page, or why it failed."""

import json
import sys
import time
from math import isnan, nan
from typing import Any

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag

_LONGEST_TAG = 5000


def send(experiment: str, run: dict[str, Any]) -> str:
    client = MlflowClient()
    experiment_id = _experiment_id(client, experiment)
    earlier = _earlier_runs(client, experiment_id, run["key"])

    def start(entry: dict[str, Any], **tags: str) -> Any:
        tags |= {"acts.run": run["key"], "acts.key": entry["key"]}
        return earlier.pop(entry["key"], None) or client.create_run(experiment_id, tags=tags, run_name=entry["name"])

    parent = start(run)
    for entry in run["models"]:
        _update(client, start(entry, **{"mlflow.parentRunId": parent.info.run_id}), entry)
    for retired in earlier.values():  # models that have left the job
        client.set_tag(retired.info.run_id, "acts.current", "false")
    _update(client, parent, run)  # last, so that it stays RUNNING unless all has arrived
    return f"#/experiments/{experiment_id}/runs/{parent.info.run_id}"


def _experiment_id(client: MlflowClient, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        return found.experiment_id
    try:
        return client.create_experiment(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":  # as when another run has just made it
            raise
        return client.get_experiment_by_name(name).experiment_id


def _earlier_runs(client: MlflowClient, experiment_id: str, key: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    token = None
    while True:
        page = client.search_runs([experiment_id], f"tags.`acts.run` = '{key}'", page_token=token)
        found |= {run.data.tags["acts.key"]: run for run in page}
        if not (token := page.token):
            return found


def _update(client: MlflowClient, stored: Any, entry: dict[str, Any]) -> None:
    """MLflow shows a metric's latest step, and cannot delete one, so one that the run no longer has becomes NaN."""
    run_id, now = stored.info.run_id, int(1000 * time.time())
    step = int(stored.data.tags.get("acts.step", -1)) + 1
    gone = {key: nan for key, value in stored.data.metrics.items() if not isnan(value)}
    metrics = {key: value for key, value in (gone | entry["metrics"]).items() if stored.data.metrics.get(key) != value}
    tags = entry["tags"] | {"acts.current": "true", "acts.step": str(step)}
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, step) for key, value in metrics.items()],
        params=[Param(key, value) for key, value in entry["params"].items()],
        tags=[RunTag(key, value[:_LONGEST_TAG]) for key, value in tags.items()],
        synchronous=True,
    )
    client.update_run(run_id, name=entry["name"])
    client.set_terminated(run_id, entry["state"])


if __name__ == "__main__":
    try:
        print(send(**json.load(sys.stdin)))
    except Exception as error:
        print(" ".join(f"{type(error).__name__}: {error}".split()))
        sys.exit(1)

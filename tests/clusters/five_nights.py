"""Five nights of checkpoints through `ray job submit`, on workers that the autoscaler adds, into a real S3 server.

A base model stays as it is, the checkpoint beside it drifts, and the third night loses a node.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from clusters import faults
from clusters.nodes import Cluster, until
from clusters.store import Store

OUT = "s3://runs/five-nights"
NIGHTS, LOSS = 5, 3
BASE, TRAINED = "HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
NOISE = 0.04  # that each night adds to a real checkpoint's weights, as a share of their spread


def simulated_job(night, folder, store):
    """It loses two and a half points a night, which is too little to show from one night to the next."""

    def model(name, accuracy):
        options = {"accuracy": accuracy, "think_length": 40, "answer_length": 4, "step_time": 0.02}
        return {"id": "sim", "name": name, "gpus": 1, "max_batch": 32, "options": options}

    models = [model("base", 0.6), model(f"step-{night}000", 0.825 - 0.025 * night)]
    return {"models": models, "tasks": {"name": "modarith", "size": 600}, "budget": {"think": 200, "answer": 32}}


def real_job(night, folder, store):
    """The trainer has left a noisier checkpoint in the store, with no tokenizer. The task is to copy a number."""
    import torch
    from transformers import AutoModelForCausalLM

    model, noise = AutoModelForCausalLM.from_pretrained(TRAINED), torch.Generator().manual_seed(0)
    for weights in (each.data for each in model.model.layers.parameters() if each.dim() == 2):
        weights += NOISE * (night - 1) * weights.std() * torch.randn(weights.shape, generator=noise)
    model.save_pretrained(saved := folder / "checkpoint")
    for file in saved.iterdir():
        with file.open("rb") as source, store.direct.open_output_stream(f"runs/ckpt/step-{night}000/{file.name}") as to:
            shutil.copyfileobj(source, to)
    shown = [turn for each in ("40172958", "96310547") for turn in (("user", f"Repeat {each}"), ("assistant", each))]
    rows = []
    for number in random.Random(0).sample(range(10**7, 10**8), 200):
        chat = [{"role": role, "content": text} for role, text in [*shown, ("user", f"Repeat {number}")]]
        rows.append(json.dumps({"question": chat, "answer": str(number)}))
    (folder / "copy.jsonl").write_text("\n".join(rows))
    trained = {"id": "s3://runs/ckpt/step-*", "last": 1, "tokenizer": TRAINED}
    return {
        "models": [each | {"engine": "torch", "gpus": 0} for each in ({"id": BASE, "name": "base"}, trained)],
        "tasks": {"name": "copy", "path": "copy.jsonl", "grader": "exact"},
        "prompts": {"style": "raw"},
        "budget": {"answer": 16},
        "sampling": {"temperature": 0},
    }


def run_night(cluster, store, folder, night, make_job):
    """Give the job's exit code and its log."""
    job = make_job(night, folder, store) | {"name": "five-nights", "replicas": {"max": 2}}
    (folder / "job.yaml").write_text(json.dumps(job))
    # With no working directory, which each of the provider's local nodes would unpack over the others' copy.
    submit = ["ray", "job", "submit", "--address", cluster.url, f"--submission-id=night-{night}"]
    command = [*faults.ACTS, "run", folder / "job.yaml", "--nightly", "--out", OUT, "--no-report"]
    client = cluster.spawn("client", *submit, "--", *command)
    if night == LOSS:
        until(lambda: "replicas: 2 running" in client.log.read_text(), "both replicas to decode", 600)
        raylet = cluster.replicas()[0].parent()
        cluster.kill([raylet, *raylet.children(recursive=True)])
    client.wait(1800)
    return cluster.job(f"night-{night}")["driver_exit_code"], client.log.read_text()


def five_nights(store, folder, make_job):
    """Give the nights' exit codes, their logs and the history, and leave the trend's report in the folder."""
    with Cluster(store.environment | {"ACTS_CACHE_DIR": str(folder / "cache")}) as cluster:
        cluster.start_autoscaling(gpus=1, most=2)
        assert cluster.live_workers() == 0
        nights = [run_night(cluster, store, folder, night, make_job) for night in range(1, NIGHTS + 1)]
        assert cluster.run(*faults.ACTS, "report", OUT, "--out", folder / "report")[0] == 0
        history = json.loads(cluster.run(*faults.ACTS, "history", OUT, "--json")[1])
        print(cluster.run(*faults.ACTS, "history", OUT, environment={"COLUMNS": "160"})[1])
    return *map(list, zip(*nights, strict=True)), history


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, for the logs and the report")
    parser.add_argument("--real", action="store_true", help=f"run {BASE} and {TRAINED}, from the Hub's cache")
    given, started = parser.parse_args(), time.monotonic()
    given.out.mkdir()
    with tempfile.TemporaryDirectory() as name, Store(Path(name)) as store:
        codes, logs, _ = five_nights(store, given.out.resolve(), real_job if given.real else simulated_job)
    (given.out / "nights.log").write_text("\n".join(logs))
    print(f"Exit codes {codes}, in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()

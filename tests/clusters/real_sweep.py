"""A real model's sweep through `ray job submit` into S3, which loses a worker on the way."""

import argparse
import tempfile
import time
from pathlib import Path

from clusters import faults
from clusters.nodes import Cluster, until
from clusters.store import Store

ROOT = Path(__file__).parents[2]
OUT = "s3://runs/stopping"
SAMPLES = 48 * 12 * 2


def sweep_and_kill(cluster, store, data):
    job = ["benchmarks/jobs/stopping.yaml", "--set=models.engine=torch", "--set=replicas=2", f"--data-dir={data}"]
    submit = ["ray", "job", "submit", "--address", cluster.url, "--working-dir", "."]
    sweep = faults.Sweep(cluster, store, None, None, OUT)
    sweep.driver = cluster.spawn("client", *submit, "--", *faults.ACTS, "run", *job, "--out", OUT, cwd=ROOT)
    started = time.monotonic()
    until(lambda: sweep.driver.poll() is not None or len(sweep.rows("samples")) > SAMPLES / 10, "a tenth", 1800)
    print(f"Killing a worker after {len(sweep.rows('samples'))} samples", flush=True)
    faults.node_killed(sweep)
    sweep.driver.wait()
    print(sweep.driver.log.read_text())
    sweep.ends(0)
    rows = sweep.rows("samples")
    assert (len(rows), rows["error"].count()) == (SAMPLES, 0)
    print(f"{len(rows):,} samples, each once, in {time.monotonic() - started:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data folder with GSM8K and MATH-500")
    data = parser.parse_args().data.resolve()
    with tempfile.TemporaryDirectory() as name, Store(Path(name)) as store, Cluster(store.environment) as cluster:
        sweep_and_kill(cluster.start(0, 0), store, data)


if __name__ == "__main__":
    main()

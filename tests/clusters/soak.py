"""Random faults against sweeps on a real cluster and a real S3 server. `make soak` runs it."""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from clusters import faults
from clusters.nodes import Cluster
from clusters.store import Store

PER_SWEEP = 20
QUESTIONS = 2000  # enough that a slowed sweep outlasts its faults


def soak(cluster, store, folder, count, rng):
    job, met, started = faults.write_job(folder, QUESTIONS), Counter(), time.monotonic()
    undisturbed = faults.Sweep(cluster, store, folder, job, folder / "undisturbed")
    undisturbed.finish()
    for number, first in enumerate(range(0, count, PER_SWEEP)):
        out = folder / f"run{number}" if number % 2 else f"s3://runs/soak{number}"
        sweep, last = faults.Sweep(cluster, store, folder, job, out), min(first + PER_SWEEP, count)
        for index in range(first + 1, last + 1):
            assert sweep.go_on(submitted=rng.random() < 0.5), sweep.driver.log.read_text()
            time.sleep(rng.random())
            fault = faults.poisonous_unit if index == last else rng.choice(faults.possible(sweep))
            print(f"{time.monotonic() - started:5.0f} s  {index:3}  {fault.__name__}", flush=True)
            fault(sweep)
            met[fault.__name__] += 1
        sweep.finish()
        sweep.check(undisturbed)
        print(f"{out}: {len(sweep.rows('samples')):,} samples, each once, equal to the undisturbed run's", flush=True)
    print(f"Nothing was lost or duplicated in {met.total()} faults:", dict(met.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (objects := Path(name, "s3")).mkdir()
        with Store(objects) as store, Cluster(store.environment | {"ACTS_TEST_ORDERS": name}) as cluster:
            soak(cluster.start(1, 1), store, Path(name), given.faults, random.Random(given.seed))


if __name__ == "__main__":
    main()

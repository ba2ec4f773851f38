"""What `acts tune` certifies on public pools, and how seldom it does so falsely. docs/studies.md has its figures.

python benchmarks/tuning.py false [--runs 1000]
python benchmarks/tuning.py savings POOL.jsonl… [--runs 20]
python benchmarks/tuning.py tokens POOL.jsonl [--runs 3]
python benchmarks/tuning.py busy
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import median
from typing import Any

import acts_analysis
import acts_ray
from acts_ray.results.folder import RunFolder
from acts_ray.results.meter import HOUR
from acts_ray.results.status import read_status
from acts_ray.runs.plan import make_plan
from acts_ray.runs.tune.run import tune_plan

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from clusters.disturbed_tune import BATCH, STEP_S, disturbed_tune
from simulated_tunes import TROUBLES, certifies, simulated_tune

METHODS = [
    {"name": "self_consistency", "samples": [1, 2, 4, 8, 16, 32]},
    {"name": "adaptive_consistency", "samples": [8, 16, 32], "confidence": [0.8, 0.9, 0.95]},
]
RESAMPLED = 5000


def job_on(pool: Path, **tuning: Any) -> dict[str, Any]:
    tune = {"baseline": "self_consistency(samples=32)", **tuning}
    return {"pools": {"path": str(pool.resolve()), "grader": "exact"}, "methods": METHODS, "tune": tune}


def tuned(job: dict[str, Any]) -> tuple[float, int]:
    """Give the certified saving, which is 0 where there is none, and the tokens of all samples."""
    with tempfile.TemporaryDirectory() as out, redirect_stderr(StringIO()):
        status = tune_plan(make_plan(job), RunFolder(Path(out)), local=True)
        return acts_analysis.recommend(acts_analysis.read_results(out))["saving"][0] or 0.0, status.method_tokens


def false(_: list[Path], runs: int = 1000) -> Iterator[str]:
    for trouble in TROUBLES:
        yield f"{trouble}: {sum(certifies(simulated_tune(seed, trouble)) for seed in range(runs)) / runs:.1%}"


def savings(pools: list[Path], runs: int = 20) -> Iterator[str]:
    for pool, labels in ((pool, labels) for pool in pools for labels in (True, False)):
        found = [tuned(job_on(pool, labels=labels, seed=seed))[0] for seed in range(runs)]
        spread = f"{median(found):.0%} ({min(found):.0%} to {max(found):.0%})"
        yield f"{pool.stem}, {'with' if labels else 'without'} labels: {spread}; {found.count(0)} certify nothing"


def tokens(pools: list[Path], runs: int = 3) -> Iterator[str]:
    problems = list(map(json.loads, pools[0].read_text("utf-8").splitlines()))
    drawn = random.Random(0).choices(problems, k=RESAMPLED)
    with tempfile.TemporaryDirectory() as folder:
        pool = Path(folder, "resampled.jsonl")
        pool.write_text("\n".join(json.dumps(each | {"problem_num": number}) for number, each in enumerate(drawn)))
        with redirect_stderr(StringIO()):
            whole = acts_ray.run(job_on(pool), out=Path(folder, "run"), report=False).method_tokens
        for saving, read in (tuned(job_on(pool, seed=seed)) for seed in range(runs)):
            yield f"{read / whole:.1%} of the tokens of `acts run`, for a saving of {saving:.0%}"


def busy(_: list[Path], runs: int = 1) -> Iterator[str]:
    for _run in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            status = read_status(disturbed_tune(Path(folder)))
        loaded = HOUR * (status.gpu_hours - status.loading_gpu_hours)
        needed = status.decoded_tokens * STEP_S / BATCH
        yield f"the stored tokens would fill every batch for {needed / loaded:.0%} of the replicas' loaded time"


def main() -> None:
    checks = {check.__name__: check for check in (false, savings, tokens, busy)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("pools", nargs="*", type=Path)
    parser.add_argument("--runs", type=int)
    given = parser.parse_args()
    for line in checks[given.check](given.pools, *filter(None, [given.runs])):
        print(line, flush=True)


if __name__ == "__main__":
    main()

"""The time and memory of a whole report on a large synthetic run, and resampling against SciPy's.

python benchmarks/analysis_speed.py [--instances 513 --seeds 5 --orderings 3] [--run FOLDER] [--one-file] [--tables]

The defaults give 10 million rows in 1,300 cells, in the real schema, with texts. `--run` keeps the run for next time.
"""

import argparse
import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import acts_analysis
from acts_analysis.io.layout import FORMAT_VERSION
from acts_analysis.io.schemas import SAMPLES
from acts_analysis.stats.intervals import estimate_means
from acts_ray.results.folder import RunFolder

MODELS = ["small", "large"]
DEPTHS = [2, 3, 4, 5, 6]
DEMOS = [1, 2, 4, 8, 16]
METHODS = [("baseline", {}), *(("n_spike", {"threshold": t, "n": n}) for t in (0.01, 0.1, 0.25) for n in (1, 2, 3, 5))]
BUDGETS = [1024, 2048]
FILE_ROWS = 25_000
TABLES = [
    *["summarize", "suite_summary", "pass_at_k", "strictness", "strata", "spread", "variance_split", "token_use"],
    *["error_classes", "comparisons", "suite_comparisons", "answers", "frontiers"],
]


def configs(seeds: int, orderings: int) -> list[dict[str, Any]]:
    entries = []
    for model, depth, demos, (method, params), think in product(MODELS, DEPTHS, DEMOS, METHODS, BUDGETS):
        settings = f"({', '.join(f'{key}={value}' for key, value in params.items())})" if params else ""
        entry = {"config_id": f"{len(entries):016x}", "current": True, "model": model, "split": "test"}
        entry |= {"task": f"modarith(depth={depth})", "label": f"{method}{settings} cot think={think} answer=256"}
        entry |= {"prompt": "cot", "prompt_params": {}, "demos": demos, "demo_seed": 0, "orderings": orderings}
        entry |= {"seeds": seeds, "method": method, "params": params, "think_budget": think, "answer_budget": 256}
        entry |= {"model_identity": model, "sampling": {}}
        entry["traits"] = {"needs": [], "trigger": "control" if params else None, "forks": False}
        entries.append(entry | {"prompt_budget": 3072, "skipped": 0, "template_tokens": 40, "distractor_tokens": 0})
    return entries


def samples(group: pl.DataFrame, depth: int, shape: tuple[int, int, int], rng: np.random.Generator) -> pl.DataFrame:
    """The rows of one model, task and prompt, unit after unit, as a run writes them."""
    ordering, seed, instance, config = np.indices((*shape, len(group))).reshape(4, -1)
    n, demos = len(config), group["demos"][0]
    ease = np.random.default_rng(depth).normal(0, 1.5, shape[2])[instance]
    logit = ease + 1.5 * np.tanh(2 * np.log(demos / depth)) - 0.01 * config
    correct, think = rng.random(n) < 1 / (1 + np.exp(-logit)), rng.integers(50, 1000 - 20 * config)
    rows = group[config].with_columns(
        ordering=ordering,
        seed=seed,
        instance=instance,
        correct=correct,
        think_tokens=think,
        noise=rng.integers(0, 2**62, n),
        latency_s=think / 50 + rng.random(n),
    )
    noise, right, number = pl.col("noise"), pl.col("correct"), pl.col("instance")
    answer = pl.when(right).then(number).otherwise(noise % 7 + 10_000).cast(pl.String)
    return rows.with_columns(
        sample_id=noise.cast(pl.String),
        unit_id=pl.format("{}-{}-{}-{}", pl.lit(group["config_id"][0]), number, "ordering", "seed"),
        instance_id=number.cast(pl.String),
        instance_hash=number.cast(pl.String).str.zfill(16),
        meta=pl.format('{{"depth": {}, "branching": 2, "level": {}}}', pl.lit(depth), number % 5),
        response=pl.format("{} step {}. The answer is {}.", pl.lit("Work through it. " * 20), noise, answer),
        answer=answer,
        gold=number.cast(pl.String),
        correct_strict=right & (noise % 10 > 0),
        metric=pl.lit("accuracy"),
        score=right,
        error_class=pl.when(right).then(pl.lit("correct")).otherwise(pl.lit("wrong")),
        step_error=pl.when(~right).then(pl.lit("computation")),
        schema_adherent=noise % 10 > 0,
        format_score=noise % 5 / 4,
        simulated=True,
        demos_used="demos",
        prompt_tokens=100 + 80 * demos + number % 20,
        answer_tokens=30,
        probe_tokens=0,
        total_tokens=pl.col("think_tokens") + 30,
        steps=pl.col("think_tokens") + 30,
        calls=2,
        verifier_calls=0,
        verifier_tokens=0,
        stop_reason=pl.when(pl.col("method") == "baseline").then(pl.lit("model")).otherwise(pl.lit("policy")),
        truncated=noise % 50 == 0,
    )


def write_run(run: Path, instances: int, seeds: int, orderings: int) -> None:
    entries, rng, part = configs(seeds, orderings), np.random.default_rng(0), 0
    (run / "samples").mkdir(parents=True)
    schema = pl.DataFrame(SAMPLES.empty_table()).schema
    table = pl.DataFrame([entry | {"params": json.dumps(entry["params"]), "prompt_params": "{}"} for entry in entries])
    for (_, task, _), group in table.group_by("model", "task", "demos", maintain_order=True):
        rows = samples(group, int(task[-2]), (orderings, seeds, instances), rng)
        rows = rows.select((pl.col(c) if c in rows else pl.lit(None)).cast(t).alias(c) for c, t in schema.items())
        for some in rows.iter_slices(FILE_ROWS):
            pq.write_table(some.to_arrow().cast(SAMPLES), run / "samples" / f"{part:05}.parquet", compression="zstd")
            part += 1
    task = {"split": "test", "suite": "modarith", "metric": "accuracy", "judge": None}
    task |= {"revision": "made up", "grader": "number"}
    task["instances"] = [f"{number:016}" for number in range(instances)]
    manifest = {"format_version": FORMAT_VERSION, "name": "speed", "job": {}, "libraries": {}, "configs": entries}
    manifest["samples_planned"] = len(entries) * instances * seeds * orderings
    manifest |= {"grading_version": None, "libraries_before": [], "models_before": [], "choices": [], "heads": None}
    model = {"id": "sim", "revision": "sim", "engine": "sim", "dtype": "none", "simulated": True}
    manifest["models"] = [model | {"name": name, "identity": name, "profile": {"name": "none"}} for name in MODELS]
    manifest["tasks"] = [task | {"name": f"modarith(depth={depth})"} for depth in DEPTHS]
    manifest["identities"] = {"tasks": {}, "methods": {}}
    RunFolder(run).save_checksums()
    (run / "manifest.json").write_text(json.dumps(manifest))


def write_file(run: Path, path: Path) -> None:
    pl.scan_parquet(run / "samples" / "*.parquet").sink_parquet(path)


def report(source: Path, out: Path) -> str:
    start, before = time.perf_counter(), time.process_time()
    summary = acts_analysis.write_report([source], out).summary
    seconds, busy = time.perf_counter() - start, time.process_time() - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    cells = summary.filter(pl.col("task") != "modarith")
    size = f"{cells['samples'].sum():,} rows in {len(cells):,} cells"
    return f"The report of {size}: {seconds:.1f} s ({busy:.1f} s of CPU), {peak / 1e9:.2f} GB at the peak"


def tables(source: Path) -> str:
    start = time.perf_counter()
    results = acts_analysis.read_results(source)
    lines = [f"  read_results: {time.perf_counter() - start:.2f} s"]
    for name in TABLES:
        start = time.perf_counter()
        getattr(acts_analysis, name)(results)
        lines.append(f"  {name}: {time.perf_counter() - start:.2f} s")
    return "\n".join(lines)


def resampling(source: Path) -> str:
    from scipy import stats

    results = acts_analysis.read_results(source)
    cells = results.means(results.cells)
    start = time.perf_counter()
    ours = estimate_means(cells, 1000, 0)
    middle = time.perf_counter()
    theirs = [stats.bootstrap([means], np.mean, n_resamples=1000, method="percentile", rng=0) for means in cells]
    shared, each = middle - start, time.perf_counter() - middle
    gaps = [np.subtract((a.low, a.high), b.confidence_interval) for a, b in zip(ours, theirs, strict=True)]
    return (
        f"Resampling {len(cells):,} cells: {shared:.2f} s, against {each:.1f} s for SciPy, {each / shared:.0f} times "
        f"as fast; the ends differ by {np.abs(gaps).mean():.4f} on average"
    )


def alone(work: partial[Any]) -> Any:
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("instances", 513), ("seeds", 5), ("orderings", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--run", type=Path, help="where the run is, or is to be written")
    parser.add_argument("--one-file", action="store_true", help="report on the same rows as a single Parquet file")
    parser.add_argument("--tables", action="store_true", help="also time each table")
    parser.add_argument("--no-scipy", action="store_true", help="leave out the comparison with SciPy")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source = run = given.run or Path(scratch, "run")
        if not (run / "manifest.json").exists():
            alone(partial(write_run, run, given.instances, given.seeds, given.orderings))
        if given.one_file:
            alone(partial(write_file, run, source := Path(scratch, "samples.parquet")))
        print(alone(partial(report, source, Path(scratch, "report"))), flush=True)
        if given.tables:
            print(alone(partial(tables, source)), flush=True)
        if not given.no_scipy:
            print(alone(partial(resampling, source)))


if __name__ == "__main__":
    main()

"""Fifty policies on a recorded pool, from the command to the report."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from benchmarks.speed.commands import run
from benchmarks.speed.rounds import Figure, spread
from benchmarks.speed.setting import Setting, shipped

POOL = "trace-pools/probed/Qwen3-8B/aime24.json"  # in the data folder


def measure(setting: Setting) -> Iterator[Figure | str]:
    if not setting.data_dir or not (path := setting.data_dir.resolve() / POOL).is_file():
        yield f"skipped: it needs {POOL} under --data-dir"
        return
    job = shipped(str(Path(__file__).parents[1] / "jobs" / "pools.yaml"))
    job["pools"] |= {"path": str(path), "grader": "exact"}
    times = []
    for _ in range(setting.rounds):
        start, samples = perf_counter(), run(job).status.samples_done
        times.append(perf_counter() - start)
    yield Figure(f"{samples:,} samples of a pool, and their report", f"{spread(times)} s", "60 s")

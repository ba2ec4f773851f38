"""A very large sweep on sim, beside one of a tenth the size: planning, running, and resuming to add a seed."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.commands import acts, run
from benchmarks.speed.rounds import Figure
from benchmarks.speed.scheduler import FIFTY, INSTANCES, short_job
from benchmarks.speed.setting import Setting


def measure(setting: Setting) -> Iterator[Figure | str]:
    """The small sweep runs before and after the large one, which is too long to repeat."""
    costs = []
    for samples in setting.samples // 10, setting.samples, setting.samples // 10:
        seeds = max(1, samples // (50 * INSTANCES))
        planning = acts("plan", short_job(FIFTY, seeds))
        with tempfile.TemporaryDirectory() as out:
            first = run(short_job(FIFTY, seeds), "--no-report", out=Path(out))
            again = run(short_job(FIFTY, seeds + 1), "--no-report", out=Path(out)).command
        costs.append(first.command.seconds / first.status.samples_done)
        yield (
            f"{first.status.samples_done:,} samples: planned in {planning.seconds:.1f} s; "
            f"{1e6 * costs[-1]:.0f} µs each, the driver at most {first.command.peak / 1e9:.2f} GB; "
            f"resumed with one more seed in {again.seconds:.0f} s and {again.peak / 1e9:.2f} GB"
        )
    yield Figure("A sample of the large sweep", f"{2 * costs[1] / (costs[0] + costs[2]):.2f} times the time", "1")

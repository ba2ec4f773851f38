"""What a benchmark runs on."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from acts_ray.job.source import read
from acts_ray.support.errors import ActsError
from benchmarks.speed.rounds import Figure


@dataclass(frozen=True)
class Setting:
    model: str
    url: str | None
    dtype: str
    rounds: int
    instances: int
    data_dir: Path | None
    samples: int  # of the large sweep

    def entry(self, **keys: str) -> dict[str, str]:
        """The model, as a job file names it."""
        return {"id": self.model, "dtype": self.dtype, **keys}

    @property
    def data(self) -> list[object]:
        return ["--limit", self.instances, *(["--data-dir", self.data_dir] if self.data_dir else [])]


def shipped(name: str) -> dict[str, Any]:
    return dict(read(name).data)


def figures_of(benchmark: str, setting: Setting) -> list[Figure]:
    """Run a benchmark, and print its figures and its remarks as they come."""
    (module, _, function), figures = benchmark.partition(":"), []
    try:
        for found in getattr(import_module(f"benchmarks.speed.{module}"), function)(setting):
            print(f"  {found.work}: {found.measured}" if isinstance(found, Figure) else f"  {found}", flush=True)
            figures += [found] if isinstance(found, Figure) else []
    except ActsError as error:
        raise SystemExit(f"error: {error}") from None
    return figures

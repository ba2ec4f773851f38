"""What a run's manifest says about which rows belong to its current job."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from acts_analysis.errors import AnalysisError, using

FORMAT_VERSION = 1

# The columns that `Manifest.current` reads.
KEYS = ["config_id", "instance_hash", "seed", "ordering"]

_CONFIG = pl.Schema(
    {"config_id": pl.String, "model": pl.String, "task": pl.String, "label": pl.String}
    | {"seeds": pl.Int32, "orderings": pl.Int32}
)


@dataclass(frozen=True)
class Manifest:
    samples_planned: int
    configs: pl.DataFrame  # the current ones
    instances: pl.DataFrame  # task, instance_hash
    judges: dict[str, str | None]  # by task

    def current(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Keep the current job's rows, under its names: renaming a label or a model computes nothing again."""
        return (
            rows.drop("model", "task", "label", strict=False)
            .join(self.configs.lazy(), on="config_id", maintain_order="left")
            .filter(pl.col("seed") < pl.col("seeds"), pl.col("ordering") < pl.col("orderings"))
            .join(self.instances.lazy(), on=["task", "instance_hash"], how="semi", maintain_order="left")
            .drop("seeds", "orderings")
        )


def read_manifest(run: Path) -> Manifest:
    path = run / "manifest.json"
    if not path.exists():
        raise AnalysisError(f"{run}: not a run folder, since it has no manifest.json")
    with using(path):
        try:
            return _parse(json.loads(path.read_bytes()))
        except KeyError as error:
            raise AnalysisError(f"not a run's manifest, since it has no {error}") from None
        except (TypeError, ValueError) as error:
            raise AnalysisError(f"not a run's manifest: {error}") from None


def _parse(given: Any) -> Manifest:
    if given["format_version"] > FORMAT_VERSION:
        raise AnalysisError(
            f"the run has format version {given['format_version']}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade acts-ray"
        )
    rows = [[config[key] for key in _CONFIG] for config in given["configs"] if config["current"]]
    configs = pl.DataFrame(rows, _CONFIG, orient="row")
    if len(twice := configs.filter(pl.col("config_id").is_duplicated())):
        raise AnalysisError(f"configuration {twice['config_id'][0]} is listed twice, so its rows would count twice")
    instances = [(task["name"], instance) for task in given["tasks"] for instance in task["instances"]]
    return Manifest(
        samples_planned=int(given["samples_planned"]),
        configs=configs,
        instances=pl.DataFrame(instances, {"task": pl.String, "instance_hash": pl.String}, orient="row"),
        judges={task["name"]: task["judge"] for task in given["tasks"]},
    )

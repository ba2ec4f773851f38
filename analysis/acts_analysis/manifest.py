"""What a run's manifest says about its current job, and which rows belong to it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

import polars as pl

from acts_analysis.errors import AnalysisError, using
from acts_analysis.locations import Location

FORMAT_VERSION = 1

# The columns that `Manifest.current` reads.
KEYS = ["config_id", "instance_hash", "seed", "ordering"]
NAMES = ["model", "task", "label"]  # and those that it replaces

_NEEDED = ["config_id", "model", "task", "label", "seeds", "orderings"]
_CONFIG = pl.Schema(
    dict.fromkeys(["config_id", "model", "task", "split", "label"], pl.String)
    | dict.fromkeys(["demos", "demo_seed", "seeds", "orderings"], pl.Int32)
    | dict.fromkeys(["method", "params", "prompt", "prompt_params", "sampling"], pl.String)
    | dict.fromkeys(["think_budget", "answer_budget", "prompt_budget", "skipped"], pl.Int64)
    | dict.fromkeys(["template_tokens", "distractor_tokens"], pl.Float64)
)
_TASK = pl.Schema(dict.fromkeys(["task", "split", "suite", "metric", "judge"], pl.String) | {"instances": pl.Int64})
_CHOICE = pl.Schema(
    dict.fromkeys(["model", "task", "label", "dev_label", "proxy"], pl.String)
    | {"demo_seed": pl.Int32, "demos": pl.Int32, "n_c": pl.Float64, "reason": pl.String}
)
_INSTANCE = pl.Schema(dict.fromkeys(["task", "split", "instance_hash", "cluster"], pl.String))


@dataclass(frozen=True, eq=False)
class Manifest:
    name: str | None
    samples_planned: int
    grading_version: int | None  # that all current verdicts follow; none until a check of older ones has finished
    configs: pl.DataFrame  # the current ones; `params` and `prompt_params` are JSON, as in the samples
    tasks: pl.DataFrame  # one row for each task and split
    instances: pl.DataFrame  # task, split, instance_hash, and cluster, which is null for one that stands alone
    choices: pl.DataFrame  # what `demos: auto` chose
    raw: dict[str, Any] = field(repr=False)

    @property
    def judges(self) -> dict[str, str | None]:
        return dict(self.tasks.select("task", "judge").rows())

    def current(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the current job's rows, under its names: renaming a label or a model computes nothing again."""
        configs, hashes, planned = self._numbered
        # By number and not by join, which would copy every column.
        config = _number(rows["config_id"], pl.Enum(configs["config_id"]))
        pair = configs["first"].gather(config) + _number(rows["instance_hash"], hashes)
        kept = pair.is_in(planned.implode())
        for name in ("seed", "ordering"):
            kept &= rows[name] < configs[f"{name}s"].gather(config)
        rows = rows.drop(NAMES, strict=False)
        return rows.filter(kept).hstack(configs.select(NAMES)[config.filter(kept)])

    @cached_property
    def _numbered(self) -> tuple[pl.DataFrame, pl.Enum, pl.Series]:
        """The configurations, the hashes, and the planned instances, each as its task's `first` plus its hash's."""
        hashes, key = pl.Enum(self.instances["instance_hash"].drop_nulls().unique()), ["task", "split"]
        tasks = self.tasks.select(key).unique()
        tasks = tasks.with_columns(first=pl.int_range(pl.len()) * len(hashes.categories))
        planned = self.instances.join(tasks, on=key)
        configs = self.configs.join(tasks, on=key).select(*_NEEDED, "first")
        return configs, hashes, planned["first"] + _number(planned["instance_hash"], hashes)


def _number(names: pl.Series, known: pl.Enum) -> pl.Series:
    return names.cast(pl.String).cast(known, strict=False).to_physical().cast(pl.UInt32)


def read_manifest(run: Location) -> Manifest:
    path = run / "manifest.json"
    with using(run):
        found = path.exists()
    if not found:
        raise AnalysisError(f"{run}: not a run folder, since it has no manifest.json")
    with using(path):
        try:
            return _parse(json.loads(path.read_bytes()))
        except KeyError as error:
            raise AnalysisError(f"not a run's manifest, since it has no {error}") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise AnalysisError(f"not a run's manifest: {error}") from None


def _parse(given: Any) -> Manifest:
    if given["format_version"] > FORMAT_VERSION:
        raise AnalysisError(
            f"the run has format version {given['format_version']}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade acts-ray"
        )
    configs = pl.DataFrame([_config(entry) for entry in given["configs"] if entry["current"]], _CONFIG, orient="row")
    if len(twice := configs.filter(pl.col("config_id").is_duplicated())):
        raise AnalysisError(f"configuration {twice['config_id'][0]} is listed twice, so its rows would count twice")
    tasks = [{"split": "test"} | task | {"task": task["name"]} for task in given["tasks"]]
    instances = [
        (task["task"], task["split"], instance, cluster)
        for task in tasks
        for instance, cluster in zip_longest(task["instances"], task.get("clusters") or ())
    ]
    return Manifest(
        name=given.get("name"),
        samples_planned=int(given["samples_planned"]),
        grading_version=given.get("grading_version", 2),
        configs=configs,
        tasks=_table([task | {"instances": len(task["instances"])} for task in tasks], _TASK),
        instances=pl.DataFrame(instances, _INSTANCE, orient="row"),
        choices=_table(given.get("choices", []), _CHOICE),
        raw=given,
    )


def _config(entry: dict[str, Any]) -> list[Any]:
    # Runs of earlier releases lack some of these keys.
    entry = {"split": "test", "demos": 0, "skipped": 0, "params": {}, "prompt_params": {}, "sampling": ""} | entry
    for key in ("params", "prompt_params", "sampling"):
        entry[key] = entry[key] if isinstance(entry[key], str) else json.dumps(entry[key], sort_keys=True)
    return [entry[key] if key in _NEEDED else entry.get(key) for key in _CONFIG]


def _table(entries: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame([[entry.get(key) for key in schema] for entry in entries], schema, orient="row")

"""What a run's manifest says about its current job, and which rows belong to it."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

import polars as pl

from acts_analysis.io import prices
from acts_analysis.io.errors import using
from acts_analysis.io.integrity import check_run
from acts_analysis.io.layout import MANIFEST
from acts_analysis.io.locations import Location
from acts_analysis.io.manifest_file import no_manifest, parse_manifest
from acts_analysis.io.tuning import Contest

# The columns that `Manifest.current` reads.
KEYS = ["config_id", "instance_hash", "seed", "ordering"]
NAMES = ["model", "task", "label"]  # and those that it replaces

_CONFIG = pl.Schema(
    dict.fromkeys(["config_id", "model", "task", "split", "label"], pl.String)
    | dict.fromkeys(["demos", "demo_seed", "seeds", "fresh_seeds", "orderings"], pl.Int32)
    | dict.fromkeys(["method", "params", "prompt", "prompt_params", "sampling"], pl.String)
    | dict.fromkeys(["think_budget", "answer_budget", "prompt_budget", "skipped"], pl.Int64)
    | dict.fromkeys(["template_tokens", "distractor_tokens"], pl.Float64)
    | {"trigger": pl.String, "forks": pl.Boolean}  # of its traits
    | dict(prices.RATES)
)
_TASK = pl.Schema(dict.fromkeys(["task", "split", "suite", "metric", "judge"], pl.String) | {"instances": pl.Int64})
_CHOICE = pl.Schema(
    dict.fromkeys(["model", "task", "label", "dev_label", "proxy"], pl.String)
    | {"demo_seed": pl.Int32, "demos": pl.Int32, "n_c": pl.Float64, "reason": pl.String}
)
_INSTANCE = pl.Schema(dict.fromkeys(["task", "split", "instance_hash", "cluster"], pl.String))


@dataclass(frozen=True, eq=False, kw_only=True)
class Manifest:
    format_version: int
    name: str
    samples_planned: int
    grading_version: int | None  # that all current verdicts follow; none until a check of older ones has finished
    configs: pl.DataFrame  # the current ones; `params` and `prompt_params` are JSON, as in the samples
    tasks: pl.DataFrame  # one row for each task and split
    instances: pl.DataFrame  # task, split, instance_hash, and cluster, which is null for one that stands alone
    choices: pl.DataFrame  # what `demos: auto` chose
    raw: dict[str, Any] = field(repr=False)  # as `ManifestFile` describes it

    @property
    def judges(self) -> dict[str, str | None]:
        return dict(self.tasks.select("task", "judge").rows())

    @property
    def is_recorded(self) -> bool:
        """Whether its samples were replayed from pools."""
        return any(model["pools"] for model in self.raw["models"])

    @cached_property
    def contests(self) -> list[Contest]:
        """Those of the current job, if it is tuned."""
        current = set(self.configs["config_id"])
        return [Contest.model_validate(each) for each in self.raw["tuning"] if each["baseline"] in current]

    def judged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of a tuned run, keep the rows that its certificate rests on. Beyond them, only short samples had finished."""
        if rows.is_empty():
            return rows
        return rows.join(self._judged, on=["config_id", "instance_hash"], how="semi", maintain_order="left")

    @cached_property
    def _judged(self) -> pl.DataFrame:
        pairs = []
        for contest in self.contests:
            spans = {each.config_id: (each.start, each.end) for each in contest.standings}
            spans[contest.baseline] = 0, max((end for start, end in spans.values() if end > start), default=0)
            pairs += [
                (config, each)
                for config, span in spans.items()
                for place in contest.order[slice(*span)]
                for each in place
            ]
        return pl.DataFrame(pairs, dict.fromkeys(["config_id", "instance_hash"], pl.String), orient="row")

    @property
    def is_priced(self) -> bool:
        return bool(self.configs["output_price"].count())

    def current(self, rows: pl.DataFrame, *, with_price: bool = False) -> pl.DataFrame:
        """Keep the current job's rows, under its names: renaming a label or a model computes nothing again."""
        config, kept = self._match(rows)
        rows, configs = rows.drop(NAMES, strict=False).filter(kept), self._numbered[0]
        if with_price:
            rows = rows.with_columns(prices.price(rows, configs.select(prices.RATES.names())[config.filter(kept)]))
        return rows.hstack(configs.select(NAMES)[config.filter(kept)])

    def reuses_traces(self, rows: pl.DataFrame) -> pl.Series:
        """For each current row, whether a lower seed may have read the same traces of a pool."""
        return (rows["seed"] >= self._numbered[0]["fresh_seeds"].gather(self._match(rows)[0])).alias("reuses_traces")

    def is_current(self, rows: pl.DataFrame) -> pl.Series:
        """For each row, whether `current` keeps it."""
        return self._match(rows)[1].fill_null(False)

    def _match(self, rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Each row's configuration, and whether it is kept. By number, since a join would copy every column."""
        configs, hashes, planned = self._numbered
        config = _number(rows["config_id"], pl.Enum(configs["config_id"]))
        pair = configs["first"].gather(config) + _number(rows["instance_hash"], hashes)
        kept = pair.is_in(planned.implode())
        for name in ("seed", "ordering"):
            kept &= rows[name] < configs[f"{name}s"].gather(config)
        return config, kept

    @cached_property
    def _numbered(self) -> tuple[pl.DataFrame, pl.Enum, pl.Series]:
        """The configurations, the hashes, and the planned instances, each as its task's `first` plus its hash's."""
        hashes, key = pl.Enum(self.instances["instance_hash"].drop_nulls().unique()), ["task", "split"]
        tasks = self.tasks.select(key).unique()
        tasks = tasks.with_columns(first=pl.int_range(pl.len()) * len(hashes.categories))
        planned = self.instances.join(tasks, on=key)
        configs = self.configs.join(tasks, on=key).select(
            "config_id", *NAMES, "seeds", "fresh_seeds", "orderings", "first", *prices.RATES
        )
        return configs, hashes, planned["first"] + _number(planned["instance_hash"], hashes)


def _number(names: pl.Series, known: pl.Enum) -> pl.Series:
    return names.cast(pl.String).cast(known, strict=False).to_physical().cast(pl.UInt32)


def open_run(run: Location, tables: Collection[str]) -> Manifest:
    """The manifest of a run that is whole. `tables` are those that the caller will read, whose content is checked."""
    manifest = read_manifest(run)
    check_run(run, manifest.format_version, tables)
    return manifest


def read_manifest(run: Location) -> Manifest:
    path = run / MANIFEST
    with using(run):
        found = path.exists()
    if not found:
        raise no_manifest(run)
    with using(path):
        content = path.read_bytes()
    return tabulate(parse_manifest(run, content))


def tabulate(given: dict[str, Any]) -> Manifest:
    """`given` comes from `parse_manifest`."""
    by_model = {model["name"]: model["price"] for model in given["models"]}
    configs = [
        entry
        | entry["traits"]
        | prices.rates_of(entry, by_model)
        | {key: json.dumps(entry[key], sort_keys=True) for key in ("params", "prompt_params", "sampling")}
        for entry in given["configs"]
        if entry["current"]
    ]
    tasks = [task | {"task": task["name"], "instances": len(task["instances"])} for task in given["tasks"]]
    instances = [
        (task["name"], task["split"], instance, cluster)
        for task in given["tasks"]
        for instance, cluster in zip_longest(task["instances"], task["clusters"] or ())
    ]
    return Manifest(
        format_version=given["format_version"],
        name=given["name"],
        samples_planned=given["samples_planned"],
        grading_version=given["grading_version"],
        configs=_table(configs, _CONFIG),
        tasks=_table(tasks, _TASK),
        instances=pl.DataFrame(instances, _INSTANCE, orient="row"),
        choices=_table(given["choices"], _CHOICE),
        raw=given,
    )


def _table(entries: list[dict[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame([[entry.get(key) for key in schema] for entry in entries], schema, orient="row")

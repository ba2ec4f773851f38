"""Reads the head trials of a run's current job. A study is one model, task and prompt."""

import json
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from acts_analysis.io.errors import using
from acts_analysis.io.layout import SELECTIONS
from acts_analysis.io.locations import Location, RunPath, locate, parts_of, scan
from acts_analysis.io.manifest import open_run
from acts_analysis.stats.basics import Floats
from acts_analysis.support.arguments import Wanted, checked
from acts_analysis.support.errors import AnalysisError

STUDY = ["model", "task", "prompt"]
SETTINGS = ["k", "splits", "seed"]  # of the job; each trial carries them, so that selection needs no other input

_BY_HEAD = pl.List(pl.List(pl.Float32))
_PLANNED = pl.Schema(
    dict.fromkeys([*STUDY, "condition_id", "instance_hash", "kind", "target"], pl.String)
    | dict.fromkeys(["demos", "draw", "layer", *SETTINGS], pl.Int32)
)
_STORED = pl.Schema(
    dict.fromkeys(["condition_id", "instance_hash", "instance_id", "response", "answer"], pl.String)
    | dict.fromkeys(["error", "grade_error"], pl.String)
    | dict.fromkeys(["correct", "truncated"], pl.Boolean)
    | dict.fromkeys(["prompt_tokens", "query_tokens", "span"], pl.Int32)
    | dict.fromkeys(["norms", "induction", "attention"], _BY_HEAD)
    | {"pieces": pl.List(pl.String)}
)
_KEYS = ["condition_id", "instance_hash"]


def trials_with(*columns: str) -> Wanted:
    """What a function wants that reads these columns of the trials."""
    return Wanted(words="the frame that load_heads gives", columns=("kind", *columns, "instance_hash", *STUDY))


def halves(hashes: Sequence[str], seed: int = 0, split: int = 0) -> tuple[list[str], list[str]]:
    """The instances that select heads, and those on which effects are measured. Their order in `hashes` is ignored."""
    order = sorted(hashes, key=lambda name: blake2b(f"{seed}/{split}/{name}".encode(), digest_size=8).digest())
    return order[: len(order) // 2], order[len(order) // 2 :]


def covered(count: int, hashes: Sequence[str], seed: int) -> list[str]:
    """The instances of a condition that runs on `count`: the evaluation half first. With none, it is a single trial."""
    selection, evaluation = halves(hashes, seed)
    return (evaluation + selection)[:count] or [""]


@checked
def load_heads(run: RunPath) -> pl.DataFrame:
    """The current job's stored head trials, under its names. Failed ones are included.

    A study is left out until its heads are selected: part of its instances would fall into other halves.
    """
    run = locate(run)
    manifest, selections = open_run(run, ["heads"]).raw, read_selections(run)
    if heads := manifest["heads"]:
        manifest = manifest | {"heads": heads | {"studies": [s for s in heads["studies"] if s["id"] in selections]}}
    return read_trials(run, planned_trials(manifest, selections))


def read_selections(run: Location) -> dict[str, list[dict[str, Any]]]:
    with using(path := run / SELECTIONS):
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError:
            raise AnalysisError("it is damaged; run the job again to restore it") from None


def planned_trials(manifest: Mapping[str, Any], selections: Mapping[str, list[dict[str, Any]]]) -> pl.DataFrame:
    """Count the planned trials. Those that follow a selection are known only once it is made."""
    rows: list[tuple[object, ...]] = []
    heads = manifest["heads"] or {"studies": []}
    tasks = {(task["name"], task["split"]): task["instances"] for task in manifest["tasks"]}
    for study in heads["studies"]:
        names = [study[key] for key in STUDY]
        for condition in study["conditions"] + selections.get(study["id"], []):
            about = [condition[key] for key in ("kind", "target", "demos", "draw", "layer")]
            about += [heads[key] for key in SETTINGS]
            instances = covered(condition["instances"], tasks[study["task"], study["split"]], heads["seed"])
            rows += ((*names, condition["id"], instance, *about) for instance in instances)
    return pl.DataFrame(rows, _PLANNED, orient="row")


def read_trials(run: Location, planned: pl.DataFrame, columns: Sequence[str] = tuple(_STORED)) -> pl.DataFrame:
    wanted = list(dict.fromkeys([*_KEYS, *columns]))
    parts = [pl.DataFrame(schema=_STORED).select(wanted)]
    for file in parts_of(run, "heads"):
        with scan(file, wanted) as rows:
            parts.append(rows.select(wanted).collect().join(planned, on=_KEYS, how="semi"))
    return planned.join(pl.concat(parts), on=_KEYS, maintain_order="left")


def studies(trials: pl.DataFrame) -> Iterator[tuple[tuple[str, ...], pl.DataFrame]]:
    yield from trials.partition_by(STUDY, as_dict=True, maintain_order=True).items()


def by_head(column: pl.Series) -> Floats:
    """A column of values for each layer and head, as an array: [row, layer, head]."""
    layers, heads = len(column[0]), len(column[0][0])
    return column.cast(pl.Array(pl.Float32, (layers, heads))).to_numpy().astype(np.float64)

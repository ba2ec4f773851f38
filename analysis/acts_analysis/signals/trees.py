"""Reads a bounded selection of a run's units: their samples, with events and candidates, and their traces."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.io.locations import Location, RunPath, locate, parts_of, scan
from acts_analysis.io.manifest import KEYS, NAMES, Manifest, open_run
from acts_analysis.signals.triggers import TRAITS, triggers
from acts_analysis.support.argument_types import Positive
from acts_analysis.support.arguments import Wanted, checked

GROUP = ["model", "task"]

_SAMPLES = [
    *["sample_id", "unit_id", *GROUP, "label", "demos", "instance_id", "instance_hash", "seed", "ordering"],
    *["method", "params", "think_budget", "answer_budget", "candidates", "chosen", "pick", "events", "stop_reason"],
    *["answer", "gold", "correct", "metric", "score", "truncated", "total_tokens"],
]
_STORED = {*_SAMPLES, *KEYS, "split", "error"} - {*NAMES}
_PROMPT = [*GROUP, "prompt", "demos"]  # the configurations of a unit agree on these
_TRACES = ["unit_id", "branch_id", "parent_id", "offset", "kind", "injected", "start", "tokens", "watch", "signal"]
_USABLE = (pl.col("split") == "test") & pl.col("error").is_null() & pl.col("unit_id").is_not_null()

_READ = [  # of the samples, by the tables of this package
    *["events", "candidates", "is_policy", "forking", "sample_id", "unit_id", *CELL, "instance_hash", "params"],
    *["think_budget", "answer_budget", "stop_reason", "correct", "metric"],
]
TreeSamples = Annotated[pl.DataFrame, Wanted(words="the first frame that load_trees gives", columns=tuple(_READ))]
TreeTraces = Annotated[
    pl.DataFrame, Wanted(words="the second frame that load_trees gives", columns=(*_TRACES, "rating", *GROUP))
]

_FILES = 6  # of samples, that units are drawn from
_FEWEST = 8  # units of a model and task
_TRACE_TOKENS, _SAMPLE_TOKENS = 3_000_000, 30_000_000  # over all models and tasks
_ROW = 200  # what a sample weighs besides its tokens


@checked
def load_trees(run: RunPath, units: Positive | None = 1000) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The test samples and the traces of at most `units` units of each model and task, or of all with `None`.

    Units are taken in the order of their ids, which are hashes. A run with long traces gives fewer, and a large run
    gives them from six of its files. Both frames are empty, with no columns, if there are none.
    """
    run = locate(run)
    samples = select_units(run, open_run(run, ["samples", "traces"]), units)
    return samples, read_traces(run, samples)


def select_units(run: Location, manifest: Manifest, units: int | None) -> pl.DataFrame:
    configs = manifest.configs.filter(split="test")
    prompts = {config: tuple(prompt) for config, *prompt in configs.select("config_id", *_PROMPT).rows()}
    held = {file: own for file in parts_of(run, "samples") if (own := _distinct(file, "config_id") & prompts.keys())}
    groups = {file: {prompts[config][: len(GROUP)] for config in own} for file, own in held.items()}
    drawn = list(held) if units is None else _choose_files(groups)
    found = [sizes for file in drawn if len(sizes := _unit_sizes(file, manifest))]
    if not found:
        return pl.DataFrame()
    chosen = _choose_units(pl.concat(found), units)["unit_id"]
    # A method added to the job later has its samples of the same units in a later file.
    seen = set().union(*(held[file] for file in drawn))
    asked = {prompts[config] for config in seen}
    unseen = {config for config, prompt in prompts.items() if prompt in asked} - seen
    parts = [_samples(file, manifest, chosen) for file, own in held.items() if file in drawn or own & unseen]
    if not any(map(len, parts)):
        return pl.DataFrame()
    return pl.concat(filter(len, parts), how="vertical_relaxed").sort(*GROUP, "unit_id", "label")


def read_traces(run: Location, samples: pl.DataFrame, also: Sequence[str] = ()) -> pl.DataFrame:
    """The segments of these samples' units, under their model and task."""
    if samples.is_empty():
        return pl.DataFrame()
    units = samples.select("unit_id", *GROUP).unique()
    if "boundary" in samples["trigger"]:  # its values, and the text that shows where it is due
        also = list(dict.fromkeys([*also, "watched", "pieces"]))
    parts = []
    for file in parts_of(run, "traces"):
        if not _distinct(file, "unit_id").isdisjoint(units["unit_id"]):
            with scan(file, columns := [*_TRACES, "rating", *also]) as rows:
                parts.append(rows.filter(pl.col("unit_id").is_in(units["unit_id"].implode())).select(columns).collect())
    if not sum(map(len, parts)):
        return pl.DataFrame()
    return pl.concat(parts, how="diagonal_relaxed").join(units, on="unit_id").sort("unit_id", "branch_id", "start")


def _distinct(file: Location, column: str) -> set[str]:
    """Whether a file is worth reading shows in one small column."""
    with scan(file, [column]) as rows:
        return set(rows.select(column).collect().to_series().unique())


def _samples(file: Location, manifest: Manifest, units: pl.Series) -> pl.DataFrame:
    with scan(file, _STORED) as rows:
        rows = rows.filter(pl.col("unit_id").is_in(units.implode()), _USABLE).select(*_STORED)
        current = manifest.current(rows.collect())
    traits = triggers(manifest).select("config_id", *TRAITS)
    return current.join(traits, on="config_id", maintain_order="left").select(*_SAMPLES, *TRAITS)


def _choose_files(groups: dict[Location, set[tuple[str, ...]]]) -> list[Location]:
    """The middle file of each model and task while there is room, and then files spread over the run."""
    chosen: list[Location] = []
    for group in sorted(set().union(*groups.values())):
        if not any(group in groups[file] for file in chosen):
            holders = [file for file in groups if group in groups[file]]
            chosen.append(holders[len(holders) // 2])
    others = [file for file in groups if file not in chosen]
    room = min(len(others), max(0, _FILES - len(chosen)))
    return chosen[:_FILES] + [others[int(index)] for index in np.linspace(0, len(others), room, endpoint=False)]


def _unit_sizes(file: Location, manifest: Manifest) -> pl.DataFrame:
    columns = {*KEYS, "unit_id", "split", "error", "total_tokens"}
    with scan(file, columns) as rows:
        usable = manifest.current(rows.select(*columns).filter(_USABLE).collect())
    tokens = pl.col("total_tokens").fill_null(0) + _ROW
    return usable.group_by(*GROUP, "unit_id").agg(longest=tokens.max(), tokens=tokens.sum())


def _choose_units(sizes: pl.DataFrame, units: int | None) -> pl.DataFrame:
    sizes = sizes.group_by(*GROUP, "unit_id").agg(pl.max("longest"), pl.sum("tokens")).sort("unit_id")
    if units is None:
        return sizes
    # The count comes from mean sizes: to stop when a budget is spent would favour short traces.
    fit = pl.min_horizontal(_TRACE_TOKENS / pl.mean("longest"), _SAMPLE_TOKENS / pl.mean("tokens"))
    most = (fit / sizes.n_unique(GROUP)).clip(min(_FEWEST, units), units)
    return sizes.filter((pl.int_range(pl.len()) < most).over(GROUP))

"""What is left to do: the plan less the stored samples, as units that are made only when asked for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from acts_ray.job.groups import Group
from acts_ray.job.plan import Plan
from acts_ray.job.work import Cell, Work
from acts_ray.results.folder import RunFolder

_PLACE = ["instance_hash", "ordering", "seed"]


class Backlog:
    def __init__(self, plan: Plan, folder: RunFolder) -> None:
        self.failed: dict[str, str] = {}  # sample id -> its file
        self._folder = folder
        self._todo = {group: group.wanted() for group in plan.groups}
        self._instances = {
            dataset: pl.DataFrame({"instance_hash": dataset.hashes}).with_row_index("instance")
            for dataset in plan.datasets
        }
        self._trace_files: dict[str, list[str]] = defaultdict(list)  # of the units that have work left
        self._load_traces = lru_cache(4)(self._read_traces)
        self._strike_stored_samples()
        self._index_stored_traces()

    def samples(self) -> int:
        return sum(int(np.count_nonzero(todo)) for todo in self._todo.values())

    def units(self, group: Group) -> int:
        return group.units(self._todo[group])

    def work(self, group: Group) -> Iterator[Work]:
        """In an order that keeps the units of one prompt prefix together."""
        for ordering in range(len(group.orderings)):
            for cut, todo in group.by_cut(self._todo[group], ordering):
                if todo.any():
                    yield from map(self._with_history, _units(group, group.cell(ordering, cut), todo))

    def _with_history(self, work: Work) -> Work:
        if self._trace_files:
            work = work._replace(stored=self._stored(work.id))
        if self.failed and work.sample_id(work.cell.configs[work.configs[0]]) in self.failed:
            work = work._replace(retry=True)
        return work

    def _strike_stored_samples(self) -> None:
        configs = {config.id: (group, index) for group in self._todo for index, config in enumerate(group.configs)}
        for name in self._folder.parts("samples"):
            rows = pl.DataFrame(self._folder.read_table(name, ["sample_id", "config_id", "error", *_PLACE]))
            failed = pl.col("error").is_not_null()
            self.failed |= dict.fromkeys(rows.filter(failed)["sample_id"], name)
            for (config_id,), done in rows.filter(~failed).group_by("config_id"):
                if config_id in configs:
                    group, index = configs[config_id]
                    self._todo[group][..., index][_indices(self._in_plan(group, done))] = False

    def _index_stored_traces(self) -> None:
        """A unit that gains a method must read its old branches: decoding them again could give other tokens."""
        groups = {group.id: group for group, todo in self._todo.items() if todo.any()}
        for name in self._folder.parts("traces") if groups else ():
            rows = pl.DataFrame(self._folder.read_table(name, ["unit_id", "prompt_id", *_PLACE])).unique()
            for (prompt_id,), units in rows.group_by("prompt_id"):
                if group := groups.get(prompt_id):
                    units = self._in_plan(group, units)
                    for unit_id in units["unit_id"].filter(self._todo[group][_indices(units)].any(-1)):
                        self._trace_files[unit_id].append(name)

    def _in_plan(self, group: Group, rows: pl.DataFrame) -> pl.DataFrame:
        orderings, _, seeds, _ = self._todo[group].shape
        rows = rows.filter(pl.col("ordering") < orderings, pl.col("seed") < seeds)
        return rows.join(self._instances[group.dataset], on="instance_hash")

    def _stored(self, unit_id: str) -> list[Mapping[str, Any]]:
        segments: list[Mapping[str, Any]] = []
        for name in self._trace_files.pop(unit_id, ()):
            rows, spans = self._load_traces(name)
            segments += rows.slice(*spans[unit_id]).to_dicts()
        return segments

    def _read_traces(self, name: str) -> tuple[pl.DataFrame, dict[str, tuple[int, int]]]:
        columns = ["unit_id", "branch_id", "parent_id", "offset", "start", "tokens", "logprobs", "watched"]
        rows = pl.DataFrame(self._folder.read_table(name, columns)).sort("unit_id")
        spans = rows.with_row_index().group_by("unit_id").agg(pl.col("index").first(), pl.len())
        return rows, {unit_id: (start, length) for unit_id, start, length in spans.iter_rows()}


def _units(group: Group, cell: Cell, todo: np.ndarray) -> Iterator[Work]:
    everything, cases = tuple(range(len(group.configs))), group.cases
    for instance in np.flatnonzero(todo.any((1, 2))).tolist():
        for seed, flags in enumerate(todo[instance].tolist()):
            configs = everything if all(flags) else tuple(index for index in everything if flags[index])
            for shared in [configs] if group.share else product(configs):
                if shared:
                    yield Work(cell, cases[instance], seed, shared)


def _indices(rows: pl.DataFrame) -> tuple[np.ndarray, ...]:
    return tuple(rows[column].to_numpy() for column in ("ordering", "instance", "seed"))

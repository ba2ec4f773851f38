"""What is left to do: the plan less the stored samples, as units that are made only when asked for."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from acts_analysis.io.layout import RETIRED, samples_twin
from acts_ray.job.groups import Group
from acts_ray.job.plan import Plan
from acts_ray.job.work import PromptPrefix, WorkItem
from acts_ray.prompts.overflow import WHOLE
from acts_ray.results.folder import RunFolder
from acts_ray.results.stored_traces import StoredTraces

_PLACE = ["instance_hash", "ordering", "seed"]
_READ_TOGETHER = 512  # units, whose stored traces are in memory at once


class Backlog:
    def __init__(self, plan: Plan, folder: RunFolder, *, retries: bool = True) -> None:
        """Without `retries`, a sample that has failed counts as done."""
        self._retries = retries
        self.failed: dict[str, str] = {}  # sample id -> its file, once retired rows are back
        self._folder, self._groups = folder, plan.groups
        self._todo = {group: group.wanted() for group in plan.groups}
        self._traced = {group: np.zeros(todo.shape[:-1], bool) for group, todo in self._todo.items()}
        self._instances = {
            dataset: pl.DataFrame({"instance_hash": dataset.hashes}).with_row_index("instance")
            for dataset in plan.datasets
        }
        self._configs = pl.DataFrame(
            [(c.id, number, index) for number, g in enumerate(plan.groups) for index, c in enumerate(g.configs)],
            {"config_id": pl.String, "group": pl.Int32, "config": pl.Int32},
            orient="row",
        )
        self._mark_stored("samples")
        lacking = self.samples()
        self._mark_stored(RETIRED)
        self.retired = lacking - self.samples()  # they need no work, only to be brought back
        names = folder.parts("traces") if self.samples() else []
        units = {name: StoredTraces.keys(self._unfinished_units(name)) for name in names}
        has_chats = not all(group.model.capabilities.tokens for group in plan.groups)
        self._traces = StoredTraces(folder, units, with_replies=has_chats)
        pa.default_memory_pool().release_unused()  # the writer's thread would not reuse what those reads have freed

    def samples(self, groups: Sequence[Group] = ()) -> int:
        """Count those of these groups, or by default of all."""
        return sum(int(np.count_nonzero(self._todo[group])) for group in groups or self._groups)

    def units(self, group: Group) -> int:
        return group.units(self._todo[group])

    def is_traced(self, group: Group) -> bool:
        """Say whether every unit that is left has a stored trace, which may be all that it needs."""
        left = self._todo[group].any(-1)
        return not left.any() or (group.share and bool(self._traced[group][left].all()))

    def work(self, group: Group) -> Iterator[WorkItem]:
        """Give them in an order that keeps the units of one prompt prefix together."""
        units = (
            unit
            for ordering in range(len(group.orderings))
            for cut, todo in group.by_cut(self._todo[group], ordering)
            if todo.any()
            for unit in _units(group, group.prompt_prefix(ordering, cut), todo)
        )
        yield from map(self._with_retry, self._with_traces(units) if self._traces else units)

    def work_on(self, wanted: Iterable[tuple[Group, int, Collection[str]]]) -> Iterator[WorkItem]:
        """Give what is left of these instances, each with some configurations, in that order and only when asked."""
        prefix_of = cache(Group.prompt_prefix)

        def units() -> Iterator[WorkItem]:
            for group, instance, configs in wanted:
                chosen = np.array([config.id in configs for config in group.configs])
                for ordering, flags in enumerate(self._todo[group][:, instance] & chosen):
                    cuts = np.full(len(chosen), WHOLE) if group.cuts is None else group.cuts[ordering, instance]
                    for cut in sorted(set(cuts[flags.any(0)].tolist())):
                        yield from _units_of(group, prefix_of(group, ordering, cut), instance, flags & (cuts == cut))

        return self._with_traces(units()) if self._traces else units()

    def mark_done(self, samples: pa.Table) -> None:
        rows = pl.DataFrame(samples.select(["config_id", *_PLACE])).join(self._configs, on="config_id")
        for (number,), done in rows.group_by("group"):
            done = self._in_plan(group := self._groups[number], done)
            self._todo[group][*_indices(done), done["config"].to_numpy()] = False

    def _with_traces(self, units: Iterator[WorkItem]) -> Iterator[WorkItem]:
        while batch := {work.id: work for work in islice(units, _READ_TOGETHER)}:
            stored = self._traces.of(list(batch))
            yield from (work._replace(stored=stored[unit_id]) for unit_id, work in batch.items())

    def _with_retry(self, work: WorkItem) -> WorkItem:
        if self.failed and work.sample_id(work.prefix.configs[work.configs[0]]) in self.failed:
            work = work._replace(retry=True)
        return work

    def _mark_stored(self, table: str) -> None:
        for name in self._folder.parts(table):
            rows = self._folder.read_table(name, ["config_id", "error", *_PLACE])
            if rows["error"].null_count < len(rows):
                ids = self._folder.read_table(name, ["sample_id"])["sample_id"].filter(rows["error"].is_valid())
                self.failed |= dict.fromkeys(ids.to_pylist(), samples_twin(name))
            self.mark_done(rows.filter(rows["error"].is_null()) if self._retries else rows)

    def _unfinished_units(self, name: str) -> pl.Series:
        """A unit that gains a method must read its old branches: decoding them again could give other tokens."""
        found = [pl.Series(dtype=pl.String)]
        rows = pl.DataFrame(self._folder.read_table(name, ["unit_id", "prompt_id", *_PLACE])).unique("unit_id")
        by_prompt = rows.partition_by("prompt_id", as_dict=True)
        for group in (group for group in self._groups if (group.id,) in by_prompt):
            places = _indices(units := self._in_plan(group, by_prompt[group.id,]))
            self._traced[group][places] = True
            found.append(units["unit_id"].filter(self._todo[group][places].any(-1)))
        return pl.concat(found)

    def _in_plan(self, group: Group, rows: pl.DataFrame) -> pl.DataFrame:
        orderings, _, seeds, _ = self._todo[group].shape
        rows = rows.filter(pl.col("ordering") < orderings, pl.col("seed") < seeds)
        return rows.join(self._instances[group.dataset], on="instance_hash")


def _units(group: Group, prefix: PromptPrefix, todo: np.ndarray) -> Iterator[WorkItem]:
    for instance in np.flatnonzero(todo.any((1, 2))).tolist():
        yield from _units_of(group, prefix, instance, todo[instance])


def _units_of(group: Group, prefix: PromptPrefix, instance: int, todo: np.ndarray) -> Iterator[WorkItem]:
    """`todo` has a flag for each seed and configuration."""
    everything, case = tuple(range(len(group.configs))), group.cases[instance]
    for seed, flags in enumerate(todo.tolist()):
        configs = everything if all(flags) else tuple(index for index in everything if flags[index])
        if not group.share:
            yield from (WorkItem(prefix=prefix, case=case, seed=seed, configs=(index,)) for index in configs)
        elif configs:
            yield WorkItem(prefix=prefix, case=case, seed=seed, configs=configs)


def _indices(rows: pl.DataFrame) -> tuple[np.ndarray, ...]:
    return tuple(rows[column].to_numpy() for column in ("ordering", "instance", "seed"))

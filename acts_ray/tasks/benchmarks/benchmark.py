"""The steps that every benchmark shares, from an entry to a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from acts_ray.support.errors import InputError, at
from acts_ray.tasks.benchmarks.source import Source, is_hub_copy
from acts_ray.tasks.entry import Builtin, Entry, Name, Places, Text
from acts_ray.tasks.instances import identified, lazy_pool, revision_of, sample
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task, TaskInfo

POOL_SIZE = 20_000  # HotpotQA's 90,000 training questions would fill half a gigabyte, to show a few

Parser = Callable[[Row], Iterable[Instance]]  # a row may hold several questions, or none that can be used


class BenchmarkEntry(Entry):
    path: Text | None = None
    pool: Text | None = None
    revision: Name | None = None


@dataclass(frozen=True)
class Benchmark:
    name: str
    description: str
    licence: str
    grader: str
    size: int | None  # of the published test set
    test: Source
    parse: Parser
    demos: Source | None = None
    parse_demo: Parser | None = None  # where it differs from `parse`
    metric: str = "accuracy"
    pass_at: float = 1.0
    suite: str | None = None
    notes: tuple[str, ...] = ()
    editions: str = ""  # what to say where several test sets go by its name, and none has the `size`

    def builtin(
        self, schema: type[Entry] = BenchmarkEntry, load: Callable[[Any, Places], list[Task]] | None = None
    ) -> Builtin:
        info = TaskInfo(
            name=self.name,
            description=self.description,
            grader=self.grader,
            source=self.test.hub.id,
            licence=self.licence,
        )
        return Builtin(info, schema, load or self.load, tuple(each.folder for each in (self.test, self.demos) if each))

    def load(self, entry: BenchmarkEntry, places: Places) -> list[Task]:
        return [self.task(entry, places, self.read(entry, places))]

    def rows(self, entry: BenchmarkEntry, places: Places) -> Iterator[Row]:
        return self.test.rows(places.resolve(entry.path) if entry.path else None, places, entry.revision)

    def read(self, entry: BenchmarkEntry, places: Places) -> list[Instance]:
        """The whole test set."""
        with at("path" if entry.path else "name"):
            return identified(_once(instance for row in self.rows(entry, places) for instance in self.parse(row)))

    def task(
        self,
        entry: BenchmarkEntry,
        places: Places,
        whole: Sequence[Instance],
        keep: Callable[[Instance], bool] = lambda _: True,
    ) -> Task:
        if not (kept := list(filter(keep, whole))):
            raise InputError(f"the data holds no question for {self.name}", "path" if entry.path else "name")
        if entry.pool and not places.resolve(entry.pool).exists():
            raise InputError(f"there is no file {places.resolve(entry.pool)}", "pool")
        has_pool = entry.pool or self.demos
        return Task(
            name=self.name,
            grader=self.grader,
            instances=sample(kept, entry.limit),
            revision=revision_of(kept),
            pool=lazy_pool(lambda: self._demos(entry, places, whole), whole) if has_pool else None,
            metric=self.metric,
            pass_at=self.pass_at,
            suite=self.suite,
            notes=self.notes,
            gaps=self._gaps(len(whole)),
        )

    def _gaps(self, count: int) -> tuple[str, ...]:
        if self.editions:
            return (f"the data has {count:,} questions; {self.editions}",)
        # Published copies of DROP differ by a repeated question, which is not worth a warning.
        if self.size and abs(count - self.size) > self.size / 5000:
            return (f"the data has {count:,} questions, where the published set has {self.size:,}",)
        return ()

    def _demos(self, entry: BenchmarkEntry, places: Places, whole: Sequence[Instance]) -> list[Instance]:
        source = self.demos or self.test
        path = places.resolve(entry.pool) if entry.pool else None
        if path is None and entry.path:
            beside = places.resolve(entry.path)
            if source.files(beside) or (is_hub_copy(beside) and source.hub.id == self.test.hub.id):
                path = beside
        parse = self.parse_demo or self.parse
        test_ids = {instance.id for instance in whole}
        revision = entry.revision if source.hub.id == self.test.hub.id else None
        with at("pool"):
            demos = (instance for row in source.rows(path, places, revision) for instance in parse(row))
            return list(islice((demo for demo in demos if demo.id not in test_ids), POOL_SIZE))


def _once(instances: Iterable[Instance]) -> Iterator[Instance]:
    """Two files of a split may overlap. An instance with the same published id and content counts once."""
    first: dict[str, Instance] = {}
    for instance in instances:
        if not instance.id or first.get(instance.id) != instance:
            first.setdefault(instance.id, instance)
            yield instance

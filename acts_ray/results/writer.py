"""Commits rows by rewriting one open part file for each table, and seals it when it is large enough."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from acts_analysis.io.layout import RETIRED
from acts_analysis.io.schemas import SAMPLES, TRACES
from acts_ray.results.folder import RunFolder

SEAL_BYTES = 16_000_000
SEAL_MEMORY = 64_000_000  # rows that compress very well would otherwise fill the driver first
LONGEST_INTERVAL = 8.0
MOST_UNCOMMITTED = 512_000_000  # bytes; beyond them, decoding waits for storage


class Helpers(Protocol):
    """Other processes, which store a large commit as whole new parts."""

    def parts_for(self, size: int) -> int: ...

    def store(self, rows: pa.Table, names: Sequence[str]) -> None: ...


class PartWriter:
    def __init__(self, folder: RunFolder, table: str, schema: pa.Schema, helpers: Helpers | None = None) -> None:
        self._folder, self._table, self._helpers = folder, table, helpers
        self._new: list[pa.Table] = []
        self._due = 0.0
        self._number, self._open = 0, schema.empty_table()
        if parts := folder.parts(table):  # go on with the last one, so that resuming leaves no tiny files
            self._number = _number(parts[-1])
            self._seal_if_full(folder.size(parts[-1]), parts[-1])
        # A part keeps its room for the rows that were retired from it, or each edit of the job would let it grow.
        if table == "samples" and (retired := folder.parts(RETIRED)) and _number(retired[-1]) >= self._number:
            self._number, self._open = _number(retired[-1]) + 1, schema.empty_table()

    @property
    def _name(self) -> str:
        return self._name_of(self._number)

    def add(self, rows: pa.Table) -> None:
        if len(rows):
            self._new.append(rows)

    def commit(self) -> None:
        if not self._new:
            return
        new = pa.concat_tables(self._new)
        if self._helpers and (count := self._helpers.parts_for(new.get_total_buffer_size())):
            first = self._number + bool(len(self._open))
            self._helpers.store(new, [self._name_of(first + index) for index in range(count)])
            self._number, self._open, self._new = first + count, new.schema.empty_table(), []
            return
        rows = pa.concat_tables([self._open, new.combine_chunks()])
        size = self._folder.write_table(self._name, rows)
        self._open, self._new = rows, []
        self._seal_if_full(size)

    def commit_every(self, seconds: float) -> None:
        if monotonic() >= self._due:
            self.commit()
            self._due = monotonic() + seconds

    def replace(self, name: str, rows: pa.Table) -> None:
        """Put samples in place of those with their ids, in the file that holds them."""
        old = self._open if name == self._name else self._folder.read_table(name)
        kept = old.filter(pc.invert(pc.is_in(old["sample_id"], rows["sample_id"].combine_chunks())))
        new = pa.concat_tables([kept, rows])
        self._folder.write_table(name, new)
        if name == self._name:
            self._open = new

    def _name_of(self, number: int) -> str:
        return f"{self._table}/part-{number:06}.parquet"

    def _seal_if_full(self, size: int, stored: str | None = None) -> None:
        if stored and size < SEAL_BYTES:
            self._open = self._folder.read_table(stored)
        if size >= SEAL_BYTES or self._open.nbytes >= SEAL_MEMORY:
            self._number, self._open = self._number + 1, self._open.schema.empty_table()


class Writer:
    """Commits on a thread of its own, so that decoding goes on while storage is slow or down.

    `failed` maps the id of each stored sample that will be tried again to its file.
    """

    def __init__(self, folder: RunFolder, failed: dict[str, str], helpers: Helpers | None = None) -> None:
        self._samples = PartWriter(folder, "samples", SAMPLES, helpers)
        self._traces = PartWriter(folder, "traces", TRACES, helpers)
        self._failed = failed
        self._added: deque[tuple[pa.Table, pa.Table]] = deque()
        self._thread = ThreadPoolExecutor(1, "commit")
        self._bytes = 0  # added since the last commit began
        self._due = 0.0
        self._last: Future[None] = self._thread.submit(self._commit)

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._added.append((samples, traces))
        self._bytes += samples.get_total_buffer_size() + traces.get_total_buffer_size()

    def commit_if_due(self) -> None:
        if self._last.done() or self._bytes >= MOST_UNCOMMITTED:
            self._last.result()
            if monotonic() >= self._due or self._bytes >= MOST_UNCOMMITTED / 2:
                self._bytes, self._last = 0, self._thread.submit(self._commit)

    def commit(self) -> None:
        self._last.result()
        self._last = self._thread.submit(self._commit)
        self._last.result()

    def _commit(self) -> None:
        started = monotonic()
        retried: dict[str, list[pa.Table]] = defaultdict(list)
        for samples, traces in [self._added.popleft() for _ in range(len(self._added))]:
            self._traces.add(traces)
            if self._failed:
                files = [self._failed.pop(sample_id, "") for sample_id in samples["sample_id"].to_pylist()]
                for name in set(files) - {""}:
                    retried[name].append(samples.filter([file == name for file in files]))
                samples = samples.filter(pa.array([not file for file in files], pa.bool_()))
            self._samples.add(samples)
        # Traces go first: a crash in between leaves traces, which the next run replays in place of decoding.
        self._traces.commit()
        self._samples.commit()
        for name, tables in retried.items():
            self._samples.replace(name, pa.concat_tables(tables))
        self._due = next_commit(started)


def _number(part: str) -> int:
    return int(part.removesuffix(".parquet").rpartition("-")[2])


def next_commit(started: float) -> float:
    """As often as costs a twentieth of the time, between once a second and once in LONGEST_INTERVAL."""
    return started + min(max(20 * (monotonic() - started), 1.0), LONGEST_INTERVAL)

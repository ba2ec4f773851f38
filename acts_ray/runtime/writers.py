"""Ray actors that turn a large commit into Parquet parts and store them, so that the driver only passes bytes on.

The driver keeps the rows until they are stored, since a replica's node can go at any moment. It also names each part
and lists its checksum before a writer stores it, so a part counts only by the driver's word. Whatever a writer fails
to do, the driver does itself.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from time import monotonic
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import ray
import ray.util.client
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from acts_analysis.io.checksums import Checksum, checksum
from acts_analysis.io.locations import Location, put
from acts_ray.results import lease
from acts_ray.results.folder import RunFolder, parquet_bytes
from acts_ray.runtime.connection import cause_of, unhindered
from acts_ray.runtime.messages import packed
from acts_ray.support.progress import note

LEAST_BYTES = 8_000_000  # of a commit's rows; the driver stores fewer for less than it costs to pass them on
PART_BYTES = 32_000_000
MOST_WRITERS = 8
ANSWER_S = 120.0
_MOST_FAILURES = 5
_DIGITS = "0123456789abcdef"
_STORE_SETTINGS = ("AWS_", "GOOGLE_")


def share(rows: pa.Table, index: int, count: int) -> pa.Table:
    """Give one of `count` parts. A unit is in only one, so whichever of them a kill leaves, no trace has a gap."""
    first = pc.utf8_slice_codeunits(rows["unit_id"].fill_null("0"), 0, 1)
    return rows.filter(pc.is_in(first, pa.array(list(_DIGITS[index::count])))).combine_chunks()


class PartStorer:
    def __init__(self, run: Location, holder: str | None, environment: Mapping[str, str]) -> None:
        for name in [name for name in os.environ if name.startswith(_STORE_SETTINGS)]:
            del os.environ[name]
        os.environ.update(environment)
        self._run, self._holder = run, holder
        self._contents: dict[str, bytes] = {}

    def encode(self, name: str, rows: pa.Buffer, index: int, count: int) -> Checksum:
        self._contents[name] = parquet_bytes(share(pa.ipc.open_stream(rows).read_all(), index, count))
        return checksum(self._contents[name])

    def store(self, name: str) -> None:
        """The lease also shows that the run's path leads to the same files here as in the driver."""
        if lease.holder_of(self._run) != self._holder:
            raise OSError("the run's lease is not its driver's")
        put(self._run / name, self._contents.pop(name))


_Actor = ray.remote(num_cpus=0)(PartStorer)


class _Writer(NamedTuple):
    actor: Any
    started: Any  # a call that returns once it has


class Writers:
    """They run on the driver's node, which can reach a run in a folder, and which no autoscaler takes away.

    A driver that joins through Ray Client has no node, and so no writers.
    """

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._writers: list[_Writer] = []
        self._failures = 0  # commits in a row of which they stored nothing

    def parts_for(self, size: int) -> int:
        """Give the parts that they would make of so many bytes. With 0, as while they start, the driver is to store."""
        if size < LEAST_BYTES or self._failures >= _MOST_FAILURES or ray.util.client.ray.is_connected():
            return 0
        count = next((count for count in (1, 2, 4, 8) if count * PART_BYTES >= size), len(_DIGITS))
        self._writers += (self._start() for _ in range(len(self._writers), min(count, MOST_WRITERS)))
        return count if self._ready() else 0

    def store(self, rows: pa.Table, names: Sequence[str]) -> None:
        writers = dict(zip(names, cycle(self._ready()), strict=False))
        found: dict[str, Checksum] = {}
        with suppress(RayError):  # the object store may be full
            shared, count = ray.put(packed(rows)), len(names)
            calls = {
                name: each.actor.encode.remote(name, shared, names.index(name), count) for name, each in writers.items()
            }
            found = self._results(calls, writers)
        stored = self._folder.add_parts(
            found, lambda: self._results({name: writers[name].actor.store.remote(name) for name in found}, writers)
        )
        self._failures = 0 if stored else self._failures + 1
        for index, name in enumerate(names):
            if name not in stored:
                self._folder.write_table(name, share(rows, index, len(names)))

    def close(self) -> None:
        while self._writers:
            ray.kill(self._writers.pop().actor)

    def _start(self) -> _Writer:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        # As an argument, since Ray's dashboard shows an actor's environment.
        environment = {name: value for name, value in os.environ.items() if name.startswith(_STORE_SETTINGS)}
        placed = _Actor.options(scheduling_strategy=here, runtime_env=unhindered())
        actor = placed.remote(self._folder.path.resolve(), self._folder.holder, environment)
        return _Writer(actor=actor, started=actor.__ray_ready__.remote())

    def _ready(self) -> list[_Writer]:
        return [each for each in self._writers if ray.wait([each.started], timeout=0)[0]]

    def _results(self, calls: Mapping[str, Any], writers: Mapping[str, _Writer]) -> dict[str, Any]:
        """Give those that succeed, by the name of the part. A writer that fails is ended."""
        results, deadline = {}, monotonic() + ANSWER_S
        for name, call in calls.items():
            try:
                results[name] = ray.get(call, timeout=max(0.0, deadline - monotonic()))
            except RayError as error:
                if writers[name] in self._writers:
                    self._writers.remove(writers[name])
                    ray.kill(writers[name].actor)
                    note(f"lost a writer, so the driver stores its part: {cause_of(error)}")
        return results

"""A run's files. Every write replaces a whole file at once, so a reader or a crash never meets half of one."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from acts_analysis import AnalysisError
from acts_analysis.locations import Location, ObjectPath, locate
from acts_ray.errors import ActsError, InputError, describe
from acts_ray.progress import note
from acts_ray.results.lease import Lease

LONGEST_PAUSE = 10.0  # between tries, while a store is down

_TABLES = ("samples", "traces", "judgments", "ratings", "heads")

T = TypeVar("T")


class RunFolder:
    def __init__(self, location: str | Location) -> None:
        try:
            self.path = locate(location)
        except AnalysisError as error:
            raise InputError(str(error)) from None
        self._lease: Lease | None = None
        self._patience = 0.0
        self._left = threading.Event()

    def __str__(self) -> str:
        return str(self.path)

    def check_lasts(self) -> None:
        if isinstance(self.path, Path) and "/runtime_resources/working_dir_files/" in f"{self.path.resolve()}/":
            raise InputError(
                f"{self} is in the job's working directory, which Ray deletes when the job ends; "
                "give --out an s3:// or gs:// URI, or an absolute path on the head node"
            )

    @contextmanager
    def writing(self, patience: float = 0.0) -> Iterator[None]:
        """Be the run's only writer. An object store may be down for `patience` seconds at a time."""
        with ExitStack() as stack:
            try:
                if isinstance(self.path, Path):
                    self.path.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(self.path / ".lock").acquire(timeout=0))
                lease = Lease(self.path, put, locked=isinstance(self.path, Path))
                stack.enter_context(lease.held())
                for table in _TABLES if isinstance(self.path, Path) else ():
                    for leftover in (self.path / table).glob(".part-*.tmp"):
                        leftover.unlink()
            except Timeout:
                raise InputError(f"{self}: another acts process is writing this run") from None
            except OSError as error:
                raise InputError(f"{self}: cannot write a run there: {cause_of(error)}") from None
            # The lease stays set afterwards, so that a thread that is still committing is refused.
            self._lease, self._patience = lease, patience
            self._left.clear()
            stack.callback(self._left.set)
            yield

    def parts(self, table: str) -> list[str]:
        return self._try("list", table, lambda path: sorted(f"{table}/{p.name}" for p in path.glob("part-*.parquet")))

    def size(self, name: str) -> int:
        return self._try("read", name, lambda path: path.stat().st_size if isinstance(path, Path) else path.size())

    def read(self, name: str) -> bytes | None:
        return self._try("read", name, lambda path: path.read_bytes() if path.is_file() else None)

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        try:
            if isinstance(remote := self.path / name, ObjectPath) and columns:
                return self._try("read", name, lambda _: remote.read_columns(columns)).select(columns)
            with self._try("read", name, lambda path: path.open("rb")) as handle, pq.ParquetFile(handle) as file:
                return file.read(columns)
        except (OSError, KeyError, pa.ArrowException) as error:
            # Samples and judgments can be made again. Traces cannot: other rows point into them.
            fix = "use a new run folder" if name.startswith("traces") else "move it away and run again"
            raise InputError(f"{self.path / name} is damaged ({describe(error):.200}); restore it, or {fix}") from None

    def write_table(self, name: str, table: pa.Table) -> int:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", row_group_size=20_000)
        content = sink.getvalue()
        self.write(name, content)
        return len(content)

    def write(self, name: str, content: bytes) -> None:
        def checked(path: Location) -> None:
            if self._lease:
                self._lease.check()
            put(path, content)

        self._try("write", name, checked)

    def _try(self, verb: str, name: str, action: Callable[[Location], T]) -> T:
        """A store that has worked once is waited for. A disk's error is final."""
        path, started, pause = self.path / name, monotonic(), 0.0
        while True:
            try:
                result = action(path)
            except OSError as error:
                fault = f"cannot {verb} {path}: {cause_of(error)}"
                if isinstance(path, Path) or monotonic() - started >= self._patience or self._left.is_set():
                    if not self._lease:
                        raise InputError(fault) from None
                    raise ActsError(f"{fault}. What was committed is intact; run the job again to go on") from None
                if not pause:
                    note(f"{fault}. Trying again for up to {self._patience:g} s (timeouts.storage)")
                pause = min(2 * pause or 0.5, LONGEST_PAUSE)
                self._left.wait(pause)
            else:
                if pause:
                    note("storage is back")
                return result


def cause_of(error: OSError) -> str:
    return " ".join(str(error.strerror or error).split())[:400].rstrip(".")


def put(path: Location, content: bytes) -> None:
    if isinstance(path, ObjectPath):
        path.write_bytes(content)
        return
    temporary = path.with_name(f".{path.stem}.tmp")
    try:
        path.parent.mkdir(exist_ok=True)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise
    # Without this, a power cut could keep a later rename and lose this one. Not every system allows it.
    with suppress(OSError):
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)

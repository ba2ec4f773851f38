"""A run's files. Every write replaces a whole file at once, so a reader or a crash never meets half of one."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from acts_analysis.io.checksums import Checksum, Checksums, checksum, dump_checksums, read_checksums
from acts_analysis.io.integrity import Fault, read_parts_checksums
from acts_analysis.io.layout import CHECKSUMS, TABLES
from acts_analysis.io.locations import TEMPORARY, Location, ObjectPath, locate, open_for_arrow, part_sizes, put
from acts_ray.results.lease import Lease
from acts_ray.support.errors import ActsError, InputError, as_input_errors, describe
from acts_ray.support.progress import note

LONGEST_PAUSE = 10.0  # between tries, while a store is down
LOCK = ".lock"

T = TypeVar("T")


class RunFolder:
    def __init__(self, location: str | Location) -> None:
        with as_input_errors():
            self.path = locate(location)
        self._lease: Lease | None = None
        self._patience = 0.0
        self._left = threading.Event()
        self._checksums: Checksums | None = None  # read when the first part is written
        self._saved: bytes | None = None  # the checksums as they were last written
        self._one_write = threading.RLock()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def holder(self) -> str | None:
        """The id of this process's lease."""
        return self._lease.id if self._lease else None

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
                    if (self.path / LOCK).exists() and (self.path / LOCK).stat().st_size:  # locking would empty it
                        raise InputError(f"{self.path / LOCK} is not a run's lock; give --out another folder")
                    stack.enter_context(FileLock(self.path / LOCK).acquire(timeout=0))
                lease = Lease(self.path, locked=isinstance(self.path, Path))
                stack.enter_context(lease.held())
                for table in TABLES if isinstance(self.path, Path) else ():
                    for leftover in (self.path / table).glob(f".*{TEMPORARY}"):
                        leftover.unlink()
            except Timeout:
                raise InputError(f"{self}: another acts process is writing this run") from None
            except OSError as error:
                raise InputError(f"{self}: cannot write a run there: {cause_of(error)}") from None
            # The lease stays set afterwards, so that a thread that is still committing is refused.
            self._lease, self._patience = lease, patience
            self._left.clear()
            self._checksums = self._saved = None  # another driver may have written since
            stack.callback(self._left.set)
            yield
            if self._checksums is not None:
                self.save_checksums()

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
            with self._try("read", name, open_for_arrow) as handle:
                if columns is None and self._checksums is not None:
                    # Rows that are read whole are written again, and their new checksum would vouch for any damage.
                    if checksum(handle.read()) not in self._checksums.get(name, ()):
                        raise OSError("it does not match its checksum")
                    handle.seek(0)
                with pq.ParquetFile(handle) as file:
                    return file.read(columns)
        except (OSError, KeyError, pa.ArrowException) as error:
            fault = Fault(name, "damaged", f"is damaged ({describe(error):.200})")
            raise InputError(fault.message(self.path)) from None

    def write_table(self, name: str, table: pa.Table) -> int:
        """Replace or add a part, and return its size."""
        content = parquet_bytes(table)
        new = checksum(content)
        with self._one_write:
            checksums = self.checksums()
            checksums[name] = [*checksums.get(name, [None]), new]
            self.save_checksums()
            self.write(name, content)
            was_absent, checksums[name] = None in checksums[name], [new]
            # Otherwise the next write saves it. A part that may be absent could be deleted unseen.
            if was_absent or not self._lease:
                self.save_checksums()
        return len(content)

    def add_parts(self, parts: Mapping[str, Checksum], store: Callable[[], Collection[str]]) -> Collection[str]:
        """List new parts, have another process store them, and give those that it did. The rest may be absent."""
        with self._one_write:
            checksums = self.checksums()
            checksums |= {name: [*checksums.get(name, [None]), new] for name, new in parts.items()}
            self.save_checksums()
        stored = store()
        with self._one_write:
            checksums |= {name: [parts[name]] for name in stored}
            self.save_checksums()
        return stored

    def remove_parts(self, names: Sequence[str]) -> None:
        """Delete parts in this order. Meanwhile each is listed as one that may be absent, in case of a kill."""

        def remove(path: Location) -> None:
            if self._lease:
                self._lease.check()
            if path.is_file():  # a try that seemed to fail may have arrived
                path.unlink()

        with self._one_write:
            checksums = self.checksums()
            checksums |= {name: [*checksums[name], None] for name in names}
            self.save_checksums()
            for name in names:
                self._try("delete", name, remove)
                del checksums[name]
            self.save_checksums()

    def checksums(self) -> Checksums:
        """Give the checksums that will be saved next. A run that has none yet gets those of its parts as they are."""
        if self._checksums is None:
            with as_input_errors():
                listed = read_checksums(self.path)
                self._checksums = self.present_checksums() if listed is None else listed
        return self._checksums

    def present_checksums(self) -> Checksums:
        names = [name for table in TABLES for name in part_sizes(self.path, table)]
        return {name: [found] for name, found in read_parts_checksums(self.path, names).items()}

    def set_checksums(self, checksums: Checksums) -> None:
        self._checksums = checksums

    def save_checksums(self) -> None:
        with self._one_write:
            if (content := dump_checksums(self.checksums())) != self._saved:
                self._saved = None  # a write that fails may still have arrived
                self.write(CHECKSUMS, content)
                self._saved = content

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


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", row_group_size=20_000)
    return sink.getvalue().to_pybytes()

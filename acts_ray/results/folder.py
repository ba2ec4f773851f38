"""A run's files. Every write replaces a whole file at once, so a reader or a crash never meets half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from acts_ray.errors import ActsError, InputError, describe

_TABLES = ("samples", "traces", "judgments", "ratings", "heads")


class RunFolder:
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise InputError(f"{location}: a run must be a folder; object stores are not supported yet")
        self.path = Path(location)

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the run's only writer. The system drops the lock when its holder dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"{self}: another acts process is writing this run") from None
        except OSError as error:
            raise InputError(f"{self}: cannot write a run there: {error.strerror}") from None
        with lock:
            for table in _TABLES:
                for leftover in (self.path / table).glob(".part-*.tmp"):
                    leftover.unlink()
            yield

    def parts(self, table: str) -> list[str]:
        return sorted(f"{table}/{path.name}" for path in (self.path / table).glob("part-*.parquet"))

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, name: str) -> bytes | None:
        path = self.path / name
        return path.read_bytes() if path.is_file() else None

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        try:
            with pq.ParquetFile(self.path / name) as file:
                return file.read(columns)
        except (OSError, pa.ArrowException) as error:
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
        path = self.path / name
        temporary = path.with_name(f".{path.stem}.tmp")
        try:
            path.parent.mkdir(exist_ok=True)
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        except OSError as error:
            with suppress(OSError):
                temporary.unlink()
            raise ActsError(f"cannot write {path}: {error.strerror}. What was committed is intact") from None
        # Without this, a power cut could keep a later rename and lose this one. Not every system allows it.
        with suppress(OSError):
            directory = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

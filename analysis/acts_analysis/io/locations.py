"""Where a run is: a folder, or a prefix on S3 or Google Cloud Storage that acts like one."""

import io
import mimetypes
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from acts_analysis.io.errors import using
from acts_analysis.support.arguments import Wanted
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import column_key

_URI = re.compile(r"([a-z][a-z0-9+]*)://(.*)|(s3|gs):/(.*)", re.IGNORECASE | re.DOTALL)  # Path() drops a slash
_REREADS = 10
_PART = "[!.]*.parquet"

TEMPORARY = ".acts-tmp"  # ends the name of a file that is being written

# A stream that is closed, or only dropped, publishes what it holds. On a thread, Ctrl-C cannot cut one short, and on a
# single one, an upload never overtakes an earlier one.
_uploads = ThreadPoolExecutor(1, "upload")


@dataclass(frozen=True, order=True)
class ObjectPath:
    """This offers as much of `Path` as runs need. Failures are `OSError`s, and a write replaces an object at once."""

    scheme: str
    key: str  # starts with the bucket

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.scheme, f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.key)[1]

    @property
    def parent(self) -> Self:
        return type(self)(self.scheme, posixpath.dirname(self.key) or self.key)

    def resolve(self) -> Self:
        return self

    def exists(self) -> bool:
        return self._info().type != fs.FileType.NotFound

    def is_file(self) -> bool:
        return self._info().type == fs.FileType.File

    def is_dir(self) -> bool:
        return self._info().type == fs.FileType.Directory

    def size(self) -> int:
        return self._info().size

    def glob(self, pattern: str) -> list[Self]:
        # On Google's store, Arrow's flat listing can leave out a folder that has no marker object.
        found = self._store.get_file_info(
            fs.FileSelector(self.key, allow_not_found=True, recursive=self.scheme == "gs")
        )
        names = dict.fromkeys(each.path.removeprefix(f"{self.key}/").partition("/")[0] for each in found)
        return [self / name for name in names if fnmatchcase(name, pattern)]

    def sizes(self, pattern: str) -> dict[str, int]:
        """Of the files that `glob` would give, by name, from one listing."""
        found = self._store.get_file_info(fs.FileSelector(self.key, allow_not_found=True))
        return {each.base_name: each.size for each in found if each.is_file and fnmatchcase(each.base_name, pattern)}

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A prefix needs no making."""

    def unlink(self) -> None:
        self._store.delete_file(self.key)

    def open(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def open_ranges(self) -> pa.NativeFile:
        """Open a large object. Each `read_at` is one request, and threads may make them at once."""
        return self._store.open_input_file(self.key)

    def content_tag(self) -> str:
        """Give the store's own checksum, which changes with the content. Nothing is downloaded."""
        with self.open_ranges() as file:
            return file.metadata()["ETag" if self.scheme == "s3" else "crc32c"].decode().strip('"')

    def read_bytes(self) -> bytes:
        """Arrow asks for the size and then for that many bytes, so an object that grows in between arrives cut."""
        for _ in range(_REREADS):
            with self._store.open_input_file(self.key) as file:
                content = file.read()
            if content.endswith(b"PAR1") or len(content) == self.size():
                return content
        raise OSError("it keeps changing while it is read")

    def read_columns(self, columns: Collection[str] | None, without: Collection[str] = ()) -> pa.Table:
        """Read those of the columns that a Parquet file has. Only their bytes are fetched, unless it changes."""

        def read(file: pa.NativeFile) -> pa.Table:
            with pq.ParquetFile(file, pre_buffer=True) as parquet:
                keys = set(map(column_key, columns or ()))
                names = [name for name in parquet.schema_arrow.names if columns is None or column_key(name) in keys]
                return parquet.read([name for name in names if name not in without])

        before = self._info()
        with suppress(OSError, pa.ArrowException), self._store.open_input_file(self.key) as file:
            table, after = read(file), self._info()
            if (before.size, before.mtime_ns) == (after.size, after.mtime_ns):
                return table
        return read(open_for_arrow(self))

    def write_bytes(self, content: bytes) -> None:
        def upload() -> None:
            kind = mimetypes.guess_type(self.name)[0] or "application/octet-stream"
            with self._store.open_output_stream(self.key, compression=None, metadata={"Content-Type": kind}) as stream:
                stream.write(content)

        _uploads.submit(upload).result()

    def _info(self) -> fs.FileInfo:
        return self._store.get_file_info(self.key)

    @property
    def _store(self) -> fs.FileSystem:
        return _connect(self.scheme, self.key.partition("/")[0], s3_endpoint())


Location = Path | ObjectPath
# An empty text would mean the working directory.
Place = Annotated[str | Location, Wanted(words="the path of a folder or a file", holds=bool)]
RunPath = Annotated[Place, Wanted(words="the path of a run folder")]


def locate(given: str | Location) -> Location:
    if isinstance(given, ObjectPath):
        return given
    if not (match := _URI.fullmatch(str(given))):
        return Path(given)
    scheme, rest = (match[1] or match[3]).lower(), match[2] or match[4] or ""
    if scheme not in ("s3", "gs"):
        raise AnalysisError(f"a run is a folder, or starts with s3:// or gs://, not {scheme}://")
    parts = [part for part in rest.split("/") if part]
    # The URI is not repeated here, since it may hold a key.
    if not parts or not re.fullmatch(r"[\w.-]+", parts[0]) or "?" in rest or {".", ".."} & set(parts):
        raise AnalysisError(f"expected {scheme}://BUCKET/PATH; credentials and the endpoint come from the environment")
    return ObjectPath(scheme, "/".join(parts))


def is_folder(path: Location) -> bool:
    with using(path):
        return path.is_dir()


def listed(folder: Location, pattern: str) -> list[Location]:
    found: list[Location] = list(folder.glob(pattern))
    return sorted(found, key=str)


def parts_of(run: Location, table: str) -> list[Location]:
    with using(run):
        return sorted((run / table).glob(_PART))


def part_sizes(run: Location, table: str) -> dict[str, int]:
    """The size of each part of a table, by its path inside the run."""
    with using(folder := run / table):
        if isinstance(folder, ObjectPath):
            sizes = folder.sizes(_PART)
        else:
            sizes = {path.name: path.stat().st_size for path in folder.glob(_PART)}
    return {f"{table}/{name}": size for name, size in sorted(sizes.items())}


def put(path: Location, content: bytes) -> None:
    """Replace a file at once, so that neither a reader nor a crash meets half of it."""
    if isinstance(path, ObjectPath):
        path.write_bytes(content)
        return
    temporary = path.with_name(f".{path.name}{TEMPORARY}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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


def open_for_arrow(path: Location) -> pa.NativeFile:
    """Open a file so that Arrow holds no Python object.

    Its threads may let go of a file after the read has returned. One that then needs the interpreter's lock, while
    Python is exiting, aborts the process.
    """
    if isinstance(path, ObjectPath):
        copy = pa.BufferOutputStream()
        copy.write(path.read_bytes())
        return pa.BufferReader(copy.getvalue())
    try:
        return pa.OSFile(os.fsencode(path))
    except OSError:
        path.open("rb").close()  # Python's own error is shorter than Arrow's
        raise


@contextmanager
def scan(file: Location, columns: Collection[str] | None, without: Collection[str] = ()) -> Iterator[pl.LazyFrame]:
    """One version of a Parquet file that a running job may replace.

    From an object store, only `columns` are fetched, or with `None` all but those of `without`.
    """
    with using(file):
        if isinstance(file, ObjectPath):
            yield pl.DataFrame(file.read_columns(columns, without)).lazy()
        else:
            with file.open("rb") as handle:
                yield pl.scan_parquet(handle)


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region(bucket: str, endpoint: str | None) -> str:
    if endpoint:
        return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return fs.resolve_s3_region(bucket)


@cache
def _connect(scheme: str, bucket: str, endpoint: str | None) -> fs.FileSystem:
    if scheme == "gs":
        return fs.FileSystem.from_uri(f"gs://{bucket}?retry_limit_seconds=15")[0]  # by default it tries for 15 minutes
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=s3_region(bucket, endpoint),
        connect_timeout=10,
        request_timeout=60,
        allow_delayed_open=True,  # a small file then takes one request
    )

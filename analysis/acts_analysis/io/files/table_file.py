"""A user's file, with what its reader needs to know about it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TextIO

from acts_analysis.io.files.limits import MAX_FILE_BYTES
from acts_analysis.io.locations import Location, open_for_arrow
from acts_analysis.support.errors import FileError


@dataclass(frozen=True, kw_only=True)
class TableFile:
    path: Location
    expected: Sequence[str] = ()  # columns that the caller needs; they tell a header from a title
    encoding: str | None = None
    columns: Sequence[str] | None = None  # the names, where there is no header
    sheet: str | None = None
    has_keys: bool = False  # the user can set those three, so messages may advise them

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def encoding_advice(self) -> str:
        saving = 'save the file as UTF-8 ("CSV UTF-8" in Excel)'
        return f"set `encoding` to the file's own, such as cp1252 or utf-16, or {saving}" if self.has_keys else saving

    @contextmanager
    def binary(self, *, for_arrow: bool = False) -> Iterator[IO[bytes]]:
        try:
            with open_for_arrow(self.path) if for_arrow else self.path.open("rb") as handle:
                yield handle
        except FileNotFoundError:
            raise FileError(f"there is no file {self.path}") from None
        except OSError as error:
            raise FileError(f"cannot read {self.path}: {error.strerror or error}") from None

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Open it as text in which every line ends with a line feed. A byte-order mark may come first."""
        with self.binary() as handle:
            try:
                text = io.TextIOWrapper(handle, self.encoding or "utf-8")
            except (LookupError, ValueError):
                raise FileError(f"{self.path}: unknown `encoding` {self.encoding!r:.80}") from None
            try:
                yield text
            except UnicodeError:
                where = f"{self.path}, line {self._undecodable_line(handle)}"
                raise FileError(f"{where}: not {self.encoding or 'UTF-8'}; {self.encoding_advice}") from None

    def whole_text(self) -> str:
        self.check_size()
        with self.text() as text:
            return text.read().removeprefix("\ufeff")

    def check_size(self) -> None:
        """Refuse a file that is too large to hold in memory, and a pipe or a device, which may never end."""
        if isinstance(self.path, Path) and self.path.exists() and not self.path.is_file():
            raise FileError(f"{self.path} is not a file")
        with self.binary() as handle:
            size = handle.seek(0, io.SEEK_END)
        if size > MAX_FILE_BYTES:
            raise FileError(f"{self.path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")

    def _undecodable_line(self, handle: IO[bytes]) -> int:
        """A stream's error gives a position in its buffer, so the lines are counted anew."""
        handle.seek(0)
        try:
            handle.read(MAX_FILE_BYTES).decode(self.encoding or "utf-8")
        except UnicodeDecodeError as error:
            return len((error.object[: error.start] + b".").splitlines())
        return 1

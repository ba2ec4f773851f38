"""The page of runs that may be going on. It is made again when they have changed and someone is looking."""

import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, MANIFEST
from acts_analysis.io.locations import Location
from acts_analysis.io.logs.reader import find_logs
from acts_analysis.report.composition import compose, read_data
from acts_analysis.report.data import Data
from acts_analysis.report.finder import Finder
from acts_analysis.report.options import Options
from acts_analysis.report.page import Page
from acts_analysis.support.errors import AnalysisError

REST = 3  # times as long as a page took to make, before the next; the run may need this machine
_RETRY_S = 10


@dataclass(frozen=True, kw_only=True)
class Edition:
    version: int
    stamp: list[object]  # of the runs, before they were read
    data: Data
    page: Page
    html: bytes
    finder: Finder
    rests_until: float


class LivePage:
    def __init__(self, paths: Sequence[Location], options: Options) -> None:
        self._paths, self._options, self._making = paths, options, threading.Lock()
        self.edition = self._make(self._stamp())
        self.error: str | None = None  # why it is not up to date

    def follow(self, *, is_running: bool) -> bool:
        """Say whether the edition is behind its runs, and begin another if one is due. This one serves meanwhile."""
        is_behind = self._stamp() != self.edition.stamp
        is_due = time.monotonic() >= self.edition.rests_until or not is_running
        if is_behind and is_due and self._making.acquire(blocking=False):
            threading.Thread(target=self._renew, daemon=True).start()
        return is_behind

    def _renew(self) -> None:
        try:
            self.edition, self.error = self._make(self._stamp()), None
        except AnalysisError as error:
            self.error = str(error)
        except Exception:
            traceback.print_exc()
            self.error = "the viewer failed; its terminal says why"
        finally:
            time.sleep(_RETRY_S if self.error else 0)
            self._making.release()

    def _make(self, stamp: list[object]) -> Edition:
        start, version = time.monotonic(), time.time_ns() // 1000
        data = read_data(self._paths, self._options)
        page = compose(data)
        html, now = page.served(version), time.monotonic()
        return Edition(
            version=version,
            stamp=stamp,
            data=data,
            page=page,
            html=html,
            finder=Finder(data.listing, data.catalog),
            rests_until=now + REST * (now - start),
        )

    def _stamp(self) -> list[object]:
        return [mark for path in self._paths for mark in _marks(path)]


def _marks(path: Location) -> list[object]:
    """Give what changes with a run, a file or logs. A run lists each part that it commits among its checksums."""
    with using(path):
        if logs := find_logs(path):
            return [(str(file), _version(file)) for file in logs]
        if path.is_dir():
            return [file.read_bytes() for name in (MANIFEST, CHECKSUMS) if (file := path / name).is_file()]
        return [_version(path)] if path.is_file() else []


def _version(file: Location) -> object:
    return (file.stat().st_size, file.stat().st_mtime_ns) if isinstance(file, Path) else file.content_tag()

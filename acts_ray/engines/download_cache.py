"""Keeps downloaded models on a disk that many processes may share, and removes those that were used longest ago."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acts_ray.support.errors import InputError

DEFAULT_GB = 100
# Beside each entry. It outlasts the entry, since another process may be waiting on it.
_LOCK = "[0-9a-f]" * 24 + ".lock"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "acts-ray")
    return Path(os.environ.get("ACTS_CACHE_DIR") or usual).expanduser().absolute()


def entry_folder(key: str) -> Path:
    return cache_folder() / "downloads" / key


@contextmanager
def in_use(key: str) -> Iterator[Path]:
    """Give an entry's folder, which no process removes during the block."""
    folder = entry_folder(key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(lock := folder.with_suffix(".lock"), fcntl.LOCK_SH):
        lock.touch()
        folder.mkdir(exist_ok=True)
        yield folder


@contextmanager
def locked(path: Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    with path.open("a+") as file:  # NFS needs read access for a shared lock, and write access for an exclusive one
        fcntl.flock(file, kind)
        yield


def make_room(needed: int) -> None:
    """Remove idle entries until that many more bytes fit the limit and the disk. Those in use may exceed the limit."""
    root = cache_folder() / "downloads"
    locks = sorted(root.glob(_LOCK), key=lambda lock: lock.stat().st_mtime_ns)
    sizes = {lock: _size(lock.with_suffix("")) for lock in locks}
    excess = needed + max(sum(sizes.values()) - _limit(), -shutil.disk_usage(root).free)
    for lock in filter(sizes.get, locks):
        if excess <= 0:
            return
        with suppress(BlockingIOError), locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)  # NFS keeps a file that is still mapped
            excess -= sizes[lock]


def _limit() -> int:
    given = os.environ.get("ACTS_CACHE_GB") or str(DEFAULT_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise InputError(f"ACTS_CACHE_GB should be a number of gigabytes, got {given!r:.40}")
    return int(float(given) * 1e9)


def _size(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError):  # a download has just been given its name
                total += (folder / name).stat().st_size
    return total

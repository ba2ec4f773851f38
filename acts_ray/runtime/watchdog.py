"""Which method a replica is in, kept in a file so that it can be read when the replica is frozen or dead."""

import mmap
import shutil
import tempfile
import time
from array import array
from pathlib import Path

from acts_ray.decoding.decoder import IDLE


def scratch(replica_name: str) -> Path:
    """Give a replica's own folder, on its node."""
    return Path(tempfile.gettempdir()) / f"acts-{replica_name}"


def create(replica_name: str) -> memoryview:
    with (scratch(replica_name) / "activity").open("w+b") as file:
        file.write(array("q", [IDLE, 0]))
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def read(replica_name: str, remove: bool) -> tuple[int, float]:
    """Give the running call's tag, and the seconds since it last yielded. This runs on the replica's node."""
    path = scratch(replica_name) / "activity"
    tag, since = array("q", path.read_bytes()) if path.is_file() else (IDLE, 0)
    if remove:
        shutil.rmtree(path.parent, ignore_errors=True)
    return tag, (time.monotonic_ns() - since) / 1e9

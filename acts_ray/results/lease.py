"""Keeps a second driver off a run. Stores have no locks, so the holder renews a file, and reads it before writing."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil

from acts_analysis.io.errors import using
from acts_analysis.io.locations import Location
from acts_ray.results.heartbeat import heartbeat
from acts_ray.results.lease_file import Version, lease_file
from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.progress import note

NAME = ".lease"
RENEW_S = 10.0
EXPIRY_S = 60.0
SETTLE_S = 1.0  # on a store with no conditional writes, the later of two claims wins

_KEYS = {"id", "host", "machine", "pid", "started", "renewed"}


class Lease:
    def __init__(self, run: Location, *, locked: bool) -> None:
        """`locked` says that this process holds a file lock, which rules out a rival on this machine."""
        self._run, self._file, self._locked = run, lease_file(run / NAME), locked
        self.id = uuid4().hex

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()
        try:
            with heartbeat(lambda: self._renew(self.check()), RENEW_S):
                yield
        finally:
            with suppress(OSError, ActsError):  # it will expire
                self._file.delete(self.check())

    def check(self) -> Version:
        """Return the lease as it stands, which must be this driver's."""
        # A lease that is gone counts as lost: its taker may have written, and finished.
        if _holder(version := self._file.read()).get("id") != self.id:
            raise ActsError(
                f"{self._run}: this driver has lost its lease, so it stops writing. If no other has taken the run "
                "over, run the job again"
            )
        return version

    def _acquire(self) -> None:
        found = self._file.read()
        if holder := _holder(found):
            # It may have been given up, or claimed by a third, while this driver waited.
            if not self._has_ended(holder) or _holder(found := self._file.read()) not in ({}, holder):
                who = f"process {holder['pid']} on {holder['host']}"
                raise InputError(f"{self._run}: another acts process is writing this run ({who})")
        elif found.content:
            raise InputError(f"{self._run / NAME} is not a run's lease; move it away, or give --out another folder")
        self._renew(found)
        claimed = self._file.read()
        if _holder(claimed).get("id") == self.id and not self._locked and not self._file.keeps_conditions(claimed):
            time.sleep(SETTLE_S)
            claimed = self._file.read()
        if _holder(claimed).get("id") != self.id:
            raise InputError(f"{self._run}: another acts process is writing this run")

    def _has_ended(self, holder: dict[str, Any]) -> bool:
        if holder["machine"] == _machine():
            return self._locked or not _is_running(holder["pid"], holder["started"])
        left = min(EXPIRY_S, holder["renewed"] + EXPIRY_S - time.time())
        if left > 0:
            note(f"a driver on {holder['host']} holds this run; waiting up to {left:.0f} s to see if it is alive")
        deadline = time.monotonic() + left
        while time.monotonic() < deadline:
            time.sleep(RENEW_S / 10)
            if (now := _holder(self._file.read())) != holder:
                return not now
        return True

    def _renew(self, old: Version) -> None:
        process = psutil.Process()
        holder = {"id": self.id, "host": socket.gethostname(), "machine": _machine(), "pid": process.pid}
        holder |= {"started": process.create_time(), "renewed": time.time()}
        self._file.replace(old, json.dumps(holder).encode())


def holder_of(run: Location) -> str | None:
    """Give the id of the run's lease."""
    with suppress(FileNotFoundError):
        return _holder(Version((run / NAME).read_bytes())).get("id")
    return None


def is_held(run: Location) -> bool:
    """Say whether a live driver writes the run. One that was killed on another machine counts until it expires."""
    with using(run), suppress(FileNotFoundError, NotADirectoryError):
        if holder := _holder(Version((run / NAME).read_bytes())):
            if holder["machine"] == _machine():
                return _is_running(holder["pid"], holder["started"])
            return time.time() < holder["renewed"] + EXPIRY_S
    return False


def _holder(version: Version) -> dict[str, Any]:
    """Empty for anything but a lease."""
    with suppress(ValueError):
        if isinstance(holder := json.loads(version.content), dict) and holder.keys() >= _KEYS:
            return holder
    return {}


def _machine() -> str:
    """Where a process id means the same: containers share a boot, and cloned machines a name."""
    with suppress(OSError):
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

"""Keeps a second driver off a run. Stores have no locks, so the holder renews a file, and reads it before writing."""

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil

from acts_analysis.locations import Location
from acts_ray.errors import ActsError, InputError
from acts_ray.progress import note

NAME = ".lease"
RENEW_S = 10.0
EXPIRY_S = 60.0
SETTLE_S = 1.0  # of two drivers that found the run free together, the later write wins


class Lease:
    def __init__(self, run: Location, put: Callable[[Location, bytes], None], *, locked: bool) -> None:
        """`locked` says that this process holds a file lock, which rules out a rival on this machine."""
        self._run, self._path, self._put, self._locked = run, run / NAME, put, locked
        self._id = uuid4().hex

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()
        done = threading.Event()
        heart = threading.Thread(target=self._beat, args=[done], name="lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()
            with suppress(OSError, ActsError):  # it will expire
                self.check()
                self._path.unlink()

    def check(self) -> None:
        # A lease that is gone counts as lost: its taker may have written, and finished.
        if self._read().get("id") != self._id:
            raise ActsError(
                f"{self._run}: this driver has lost its lease, so it stops writing. If no other has taken the run "
                "over, run the job again"
            )

    def _acquire(self) -> None:
        if (holder := self._read()) and not self._has_ended(holder):
            who = f"process {holder['pid']} on {holder['host']}"
            raise InputError(f"{self._run}: another acts process is writing this run ({who})")
        self._renew()
        if not self._locked:
            time.sleep(SETTLE_S)
            if self._read().get("id") != self._id:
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
            if (now := self._read()) != holder:
                return not now
        return True

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(RENEW_S):
            with suppress(OSError, ActsError):  # the next commit meets the same fault, and reports it
                self.check()
                self._renew()

    def _renew(self) -> None:
        process = psutil.Process()
        holder = {"id": self._id, "host": socket.gethostname(), "machine": _machine(), "pid": process.pid}
        self._put(self._path, json.dumps(holder | {"started": process.create_time(), "renewed": time.time()}).encode())

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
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

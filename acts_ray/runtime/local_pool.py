"""A pool of replicas whose threads run in this process."""

import atexit
import ctypes
import gc
import threading
from collections.abc import Collection, Iterator, Sequence

from acts_ray.runtime import watchdog
from acts_ray.runtime.messages import Delivery, Order
from acts_ray.runtime.pool import POLL_S, Handle, Pool
from acts_ray.runtime.replica import Replica
from acts_ray.runtime.worker import Setup
from acts_ray.support.errors import describe

CLOSE_S = 30.0  # for an engine to end its step and give its memory back
KILL_S = 5.0  # the same, for a replica that may never return


class _Killed(BaseException):
    """This is not an Exception, so that neither a method nor the decoder catches it."""


class LocalPool(Pool):
    def send(self, handle: Handle, order: Order) -> None:
        handle.call = order

    def collect(self, handles: Sequence[Handle]) -> Iterator[tuple[Handle, Delivery | str]]:
        for handle in handles:
            order, handle.call = handle.call, None
            try:
                delivery = handle.replica.exchange(order, POLL_S / len(handles))
            except Exception as error:
                yield handle, describe(error)
            else:
                yield handle, delivery

    def kill(self, handle: Handle) -> str | None:
        method, _ = self.running_method(handle)
        thread = self._close(handle)
        # This ends a loop in Python. A thread that is stuck in native code is left behind.
        if method and thread.ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(_Killed))
        _free(thread, KILL_S)
        return method

    def release(self, handles: Sequence[Handle], *, hurry: bool = False) -> None:
        for thread in [self._close(handle) for handle in handles]:
            if hurry:  # a process that exits while a thread is inside torch aborts
                atexit.register(thread.join, KILL_S)
            else:
                _free(thread, CLOSE_S)

    def is_alive(self, node: str) -> bool:
        return True

    def draining_nodes(self) -> Collection[str]:
        return ()

    def _start(self, name: str, setup: Setup, title: str, cpus: int) -> Replica:
        return Replica(name, setup, self.user_code, "local")

    def _activity(self, handle: Handle, remove: bool) -> tuple[int, float]:
        return watchdog.read(handle.name, remove)

    def _close(self, handle: Handle) -> threading.Thread:
        handle.replica.close()
        return handle.replica.decode_thread


def _free(thread: threading.Thread, seconds: float) -> None:
    thread.join(seconds)
    gc.collect()  # two models may not fit at once

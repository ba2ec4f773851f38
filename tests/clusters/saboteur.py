"""A user's method whose module makes the simulator fail whenever a file in ACTS_TEST_ORDERS says so."""

import os
import sys
import time
from pathlib import Path

from acts_ray.engines.sim import SimEngine


async def plain(think):
    await think.until()
    return await think.answer()


def taken(order):
    """True for one replica only."""
    try:
        (ORDERS / order).unlink()
    except FileNotFoundError:
        return False
    return True


def load(engine, *arguments, original=SimEngine.__init__):
    if (ORDERS / "unloadable").exists():
        raise RuntimeError("no such weights")
    original(engine, *arguments)


def add(engine, request, original=SimEngine.add):
    if (ORDERS / "poison").exists() and "Poison" in engine._format.decode(request.tokens):
        os._exit(1)
    original(engine, request)


def step(engine, timeout, original=SimEngine.step):
    if taken("raise"):
        raise RuntimeError("out of memory")
    if taken("hang"):
        time.sleep(10_000)
    if (ORDERS / "slow").exists():
        time.sleep(0.02)
    return original(engine, timeout)


if "acts_ray.runtime.replica" in sys.modules and "default_worker" in sys.argv[0]:  # not in the driver
    ORDERS = Path(os.environ["ACTS_TEST_ORDERS"])
    sys.modules["acts_ray.runtime.replica"].SAVE_S = 0.2  # so that faults meet traces that are stored in part
    SimEngine.__init__, SimEngine.add, SimEngine.step = load, add, step

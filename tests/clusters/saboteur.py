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

elif "acts_ray.cli.app" in sys.modules and "ACTS_TEST_ORDERS" in os.environ:
    from acts_ray.results.writer import PartWriter
    from acts_ray.runtime import writers

    def with_writers_for_traces(part_writer, folder, table, schema, helpers=None, original=PartWriter.__init__):
        """The samples stay in one part, so that a fault can lie in wait for its next version."""
        original(part_writer, folder, table, schema, helpers if table == "traces" else None)

    writers.LEAST_BYTES, writers.PART_BYTES, writers.MOST_WRITERS = 0, 20_000, 2
    PartWriter.__init__ = with_writers_for_traces

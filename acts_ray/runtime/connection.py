"""Joins or starts Ray."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from acts_ray.runtime.address import choose_address
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.termination import sigterm_handler_kept


@contextmanager
def connected() -> Iterator[None]:
    """A connection that the caller made is left as it is."""
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    try:
        address = choose_address()
        with sigterm_handler_kept():
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except ActsError:
        raise
    except Exception as error:
        raise ActsError(f"cannot start or join Ray: {describe(error)}") from error
    try:
        yield
    finally:
        with sigterm_handler_kept():
            ray.shutdown()

"""Joins or starts Ray."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError

from acts_ray.runtime.address import NEW, choose_address
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.termination import sigterm_handler_kept

_NICENESS = "RAY_worker_niceness"


def unhindered() -> dict[str, Any] | None:
    """Give the runtime environment of an actor, unless its worker needs none, and so can be one that Ray has ready.

    Ray's workers have a niceness of 15, at which one gets a thirtieth of a core that another process wants.
    """
    return None if os.environ.get(_NICENESS) == "0" else {"env_vars": {_NICENESS: "0"}}


def cause_of(error: RayError) -> str:
    cause = getattr(error, "cause", None)
    return describe(cause) if isinstance(cause, Exception) else f"{describe(error):.400}"


@contextmanager
def connected() -> Iterator[None]:
    """A connection that the caller made is left as it is."""
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    try:
        if (address := choose_address()) == NEW:
            os.environ.setdefault(_NICENESS, "0")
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

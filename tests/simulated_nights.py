"""Pairs of runs with a known change between them."""

import numpy as np
import polars as pl


def twelve_cells(rng, drops, *, shared=False):
    """An old and a new run of six policies on two tasks of 200 instances. A fifth of each cell's verdicts change.

    `drops` are the cells' expected losses. With `shared`, a task's policies change on the same instances.
    """
    draws = rng.random((2, 1 if shared else 6, 200)) * np.ones((2, 6, 200))
    lost = 0.1 + np.reshape(drops, (2, 6, 1)) / 2
    task, policy, instance = np.indices(draws.shape).reshape(3, -1)
    keys = pl.DataFrame({"task": task.astype(str), "label": policy.astype(str), "instance_id": instance})
    steady = draws > 0.4
    old, new = steady | (draws < lost), steady | ((draws >= lost) & (draws < 0.2))
    return tuple(keys.with_columns(correct=pl.Series(verdicts.ravel())) for verdicts in (old, new))

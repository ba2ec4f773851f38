"""Samples of several models with a known truth, for tests and benchmarks."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from simulated_sweeps import GRID, sigmoid


def checkpoints(models, n=300, *, tasks=1, label="cot", grid=GRID, seed=0):
    """`models` maps a name to its N_c and its mean thinking. Hard instances are hard and long for every model."""
    rng, shape = np.random.default_rng(seed), (tasks, len(grid), n)
    hardness, parts = rng.normal(size=(tasks, 1, n)), []
    task, place, instance = (axis.ravel() for axis in np.indices(shape))
    for name, (n_c, thinking) in models.items():
        latent = (hardness + rng.normal(size=shape)) / 2**0.5
        length = np.exp(0.5 * hardness + 0.5 * rng.normal(size=shape) - 0.25)
        thought = (thinking * length).round().astype(int).ravel()
        columns = {"model": name, "task": task, "label": label, "demos": np.asarray(grid)[place]}
        columns |= {"instance_id": instance, "correct": (latent < ndtri(sigmoid(n_c, grid=grid))[:, None]).ravel()}
        parts.append(pl.DataFrame(columns | {"think_tokens": thought, "total_tokens": thought + 100}))
    return pl.concat(parts).with_columns(pl.col("task").cast(pl.String).str.zfill(4))

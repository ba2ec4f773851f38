"""Demonstration sweeps with a known truth, for tests and benchmarks."""

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

GRID = np.array([1, 2, 4, 8, 16, 32, 64])


def sigmoid(n_c, slope=4, floor=0.2, ceiling=0.8, grid=GRID):
    return floor + (ceiling - floor) * expit(slope * np.log(np.asarray(grid) / n_c))


def noisy(curves, n, *, grid=GRID, correlation=0.0, seeds=1, jitter=0.0, seed=0):
    """Samples whose expected accuracies are `curves`, with a task for each of its rows.

    `correlation` is the share of a verdict's latent variance that is the instance's own, and so the same at every
    count. `jitter` is the deviation of a count's true accuracy from the curve, as a lucky draw of demonstrations gives.
    """
    rng, curves = np.random.default_rng(seed), np.atleast_2d(curves)
    curves = (curves + jitter * rng.normal(size=curves.shape)).clip(0, 1)
    shape = (*curves.shape, n, seeds)
    latent = correlation**0.5 * rng.normal(size=(len(curves), 1, n, 1))
    latent = latent + (1 - correlation) ** 0.5 * rng.normal(size=shape)
    task, place, instance, sample = (axis.ravel() for axis in np.indices(shape))
    columns = {"task": task, "demos": np.asarray(grid)[place], "instance_id": instance, "seed": sample}
    return pl.DataFrame(columns | {"correct": (latent < ndtri(curves)[..., None, None]).ravel()}).with_columns(
        pl.col("task").cast(pl.String).str.zfill(4), pl.col("instance_id").cast(pl.String), label=pl.lit("cot")
    )


def exact(curve, n=100, *, grid=GRID, **columns):
    """Samples of one task and label whose accuracies are `curve`, to the nearest instance."""
    right = np.arange(n) < np.round(np.asarray(curve) * n)[:, None]
    rows = pl.DataFrame({"demos": np.repeat(grid, n), "instance_id": np.tile(np.arange(n), len(grid))})
    columns = {"task": "t", "label": "cot"} | columns
    return rows.with_columns(
        pl.col("instance_id").cast(pl.String), correct=right.ravel(), **{k: pl.lit(v) for k, v in columns.items()}
    )

"""Demonstration sweeps with a known truth, for tests and benchmarks."""

import json

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from acts_analysis.io.schemas import SAMPLES
from made_manifests import write_manifest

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


def prompted(curve, style, n=100, *, grid=GRID, task="t", k=None, **settings):
    """`exact`, with the columns and the label that a run gives a prompt with these settings and the budget k."""
    shown = ", ".join(f"{key}={value}" for key, value in settings.items())
    label = f"baseline {style}{f'({shown})' if shown else ''}{f' prompt={k}' if k else ''} answer=256"
    facts = {"method": "baseline", "params": "{}", "prompt": style, "prompt_params": json.dumps(settings)}
    rows = exact(curve, n, grid=grid, model="m", split="test", task=task, label=label, **facts)
    overflow = pl.lit("shorten" if settings.get("overflow") == "shorten" else None, pl.String)
    return rows.with_columns(prompt_budget=pl.lit(k, pl.Int64), overflow=overflow, seed=0)


def write_run(path, rows, choices=(), **planned):
    """A run folder of rows from `prompted`. `planned` has expressions for further keys of each configuration."""
    cell = ["model", "task", "split", "label", "demos"]
    rows = rows.with_columns(
        config_id=pl.concat_str(cell, separator="/"), instance_hash=pl.concat_str("split", "instance_id"), ordering=0
    )
    configs = rows.group_by("config_id", *cell, "method", "params", "prompt", "prompt_params", "prompt_budget")
    configs = configs.agg(seeds=pl.max("seed") + 1).with_columns(orderings=1, current=True, **planned)
    tasks = rows.group_by("split", name="task").agg(instances=pl.col("instance_hash").unique())
    manifest = {"format_version": 1, "name": "sweep", "job": {}, "libraries": {}, "models": [], "choices": choices}
    manifest |= {"samples_planned": len(rows), "configs": configs.to_dicts()}
    manifest |= {"tasks": tasks.with_columns(judge=None, metric=pl.lit("accuracy")).to_dicts()}
    (path / "samples").mkdir(parents=True)
    write_manifest(path, manifest)
    rows = rows.with_columns(metric=pl.lit("accuracy"), score=pl.col("correct").cast(float), simulated=False)
    rows = pl.concat([rows, pl.DataFrame(SAMPLES.empty_table())], how="diagonal_relaxed")
    rows.write_parquet(path / "samples" / "part-0.parquet")
    return path


def policies(accuracies, n, runs=1, *, correlation=0.5, seeds=1, seed=0):
    """Samples of policies p00, p01, … with these expected accuracies, and a task for each run.

    The last is the baseline. Expected tokens rise evenly from 100 to 600, and are skewed as real traces' are.
    """
    rng, count = np.random.default_rng(seed), len(accuracies)
    shape, shared = (runs, n, seeds, count), (runs, n, 1, 1)
    hardness = rng.normal(size=shared)
    latent = correlation**0.5 * hardness + (1 - correlation) ** 0.5 * rng.normal(size=shape)
    # Hard instances are long ones.
    length = 0.3 * hardness + 0.4 * rng.normal(size=shared) + 0.2 * rng.normal(size=shape)
    tokens = np.linspace(100, 600, count) * np.exp(length - (0.3**2 + 0.4**2 + 0.2**2) / 2)
    task, instance, sample, policy = (axis.ravel() for axis in np.indices(shape))
    labels = pl.Series([*(f"p{index:02}" for index in range(count - 1)), "baseline"])
    columns = {"task": task, "label": labels[policy], "instance_id": instance, "seed": sample}
    columns |= {"correct": (latent < ndtri(accuracies)).ravel(), "total_tokens": tokens.ravel().round().astype(int)}
    return pl.DataFrame(columns).with_columns(pl.col("task").cast(pl.String).str.zfill(4))


def with_truth(found, accuracies):
    """Recommendations from `policies`, with the named policy's true accuracy, difference and tokens."""
    index = found["label"].str.slice(1).cast(int, strict=False).fill_null(len(accuracies) - 1).to_numpy()
    truth, tokens = np.asarray(accuracies)[index], np.linspace(100, 600, len(accuracies))[index]
    return found.with_columns(truth=truth, true_delta=truth - accuracies[-1], true_tokens=tokens)

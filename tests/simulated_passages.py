"""Questions that share passages, with a known truth, for tests and benchmarks."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from acts_analysis import comparisons, read_results, summarize

ACCURACY = 0.6


def passages(sizes, runs, seed=0):
    """Samples of a baseline and a cheaper policy that are equally accurate, with a task for each run.

    `sizes` has each passage's count of questions. Of a verdict's latent variance, 40% is the passage's, and another
    30% is the passage's under that policy alone.
    """
    rng, passage = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    shared = 0.4**0.5 * rng.normal(size=(runs, 1, len(sizes))) + 0.3**0.5 * rng.normal(size=(runs, 2, len(sizes)))
    latent = shared[..., passage] + 0.3**0.5 * rng.normal(size=(runs, 2, len(passage)))
    task, policy, instance = (axis.ravel() for axis in np.indices(latent.shape))
    columns = {"task": task, "label": pl.Series(["baseline", "cheap"])[policy], "instance_id": instance}
    columns |= {"passage": passage[instance], "total_tokens": 200 - 100 * policy}
    return pl.DataFrame(columns | {"correct": (latent < ndtri(ACCURACY)).ravel()})


def coverage(samples, cluster):
    """The shares of intervals that cover the accuracy, of those that cover the difference, and of false alarms."""
    results = read_results(samples, cluster=cluster)
    own, paired = summarize(results), comparisons(results)
    return (
        ((own["ci_low"] <= ACCURACY) & (own["ci_high"] >= ACCURACY)).mean(),
        ((paired["ci_low"] <= 0) & (paired["ci_high"] >= 0)).mean(),
        (paired["p"] <= 0.05).mean(),
    )

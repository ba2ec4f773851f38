"""How much selections of heads agree across splits, tasks and models, beside what permuted verdicts give."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.heads.selection import Recorded, Recording, strongest
from acts_analysis.heads.trials import studies
from acts_analysis.stats.basics import TIE, Floats
from acts_analysis.support.argument_types import Positive
from acts_analysis.support.arguments import checked

DEPTH_BINS = 8

_SCHEMA = pl.Schema(
    dict.fromkeys(["kind", "a", "b"], pl.String)
    | dict.fromkeys(["jaccard", "chance", "p"], pl.Float64)
    | dict.fromkeys(["model", "task", "prompt", "a_name", "b_name"], pl.String)
)


class _Selections(NamedTuple):
    """Row 0 is what the real verdicts select, and each other row what a permutation of them selects."""

    heads: NDArray[np.bool_]  # [row, head]
    layers: int

    def by_depth(self) -> NDArray[np.int64]:
        by_layer = self.heads.reshape(len(self.heads), self.layers, -1).sum(axis=2)
        bins = np.arange(self.layers) * DEPTH_BINS // self.layers
        return by_layer @ (bins[:, None] == np.arange(DEPTH_BINS))


@checked
def head_overlap(trials: Recorded, permutations: Positive = 1000) -> pl.DataFrame:
    """The Jaccard index of each pair of splits of a study, of tasks of a model, and of models on a task.

    `chance` is its mean when correctness is permuted, over the same splits, and `p` the share of permutations that
    reach it. `model`, `task` and `prompt` are what the pair has in common. A split that selects nothing has no rows.
    """
    rows: list[tuple[object, ...]] = []
    first: dict[tuple[str, ...], _Selections] = {}
    for study, own in studies(trials.filter(kind="many")):
        found = dict(_selections(Recording.of(own), permutations))
        for (i, a), (j, b) in combinations(found.items(), 2):
            names = f"split {i}", f"split {j}"
            full = (" | ".join([*study, name]) for name in names)
            rows.append(("split", *full, *_compare(a.heads, b.heads), *study, *names))
        if 0 in found:
            first[study] = found[0]
    for (one, a), (other, b) in combinations(first.items(), 2):
        (model, task, prompt), pair = one, (" | ".join(one), " | ".join(other))
        if (model, prompt) == (other[0], other[2]) and a.heads.shape == b.heads.shape:
            rows.append(("task", *pair, *_compare(a.heads, b.heads), model, None, prompt, task, other[1]))
        elif (task, prompt) == other[1:]:  # head numbers mean nothing across models
            rows.append(("model", *pair, *_compare(a.by_depth(), b.by_depth()), None, task, prompt, model, other[0]))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _selections(recording: Recording, permutations: int) -> Iterator[tuple[int, _Selections]]:
    # One permutation serves all splits: they share instances, and so agree even on noise.
    shuffled = np.random.default_rng(recording.seed).permuted(np.tile(recording.correct, (permutations, 1)), axis=1)
    verdicts = np.vstack([recording.correct, shuffled])
    for split in range(recording.splits):
        heads = strongest(recording.correlations(recording.selecting(split), verdicts), recording.k)
        if heads[0].any():
            yield split, _Selections(heads, recording.norms.shape[1])


def _compare(a: NDArray, b: NDArray) -> tuple[float, float | None, float | None]:
    """Sets as flags, or multisets as counts. Permutations that select nothing are left out, as real splits are."""
    both = a.any(axis=1) & b.any(axis=1)
    jaccard: Floats = np.minimum(a, b)[both].sum(axis=1) / np.maximum(a, b)[both].sum(axis=1)
    if len(jaccard) == 1:
        return float(jaccard[0]), None, None
    return float(jaccard[0]), float(jaccard[1:].mean()), float((jaccard >= jaccard[0] - TIE).mean())

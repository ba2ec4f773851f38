"""Induction scores: on repeated random tokens, and on a task's prompts against the number of demonstrations."""

from typing import Annotated

import numpy as np
import polars as pl

from acts_analysis.heads.selection import Selection
from acts_analysis.heads.trials import STUDY, by_head, studies, trials_with
from acts_analysis.stats.intervals import percentile, resampled_means
from acts_analysis.support.argument_types import Resamples, Seed
from acts_analysis.support.arguments import checked

TOP = 5  # the heads with the highest scores on random tokens count as a model's induction heads

_SCORES = pl.Schema(
    dict.fromkeys([*STUDY, "text"], pl.String)
    | dict.fromkeys(["demos", "layer", "head"], pl.Int32)
    | {"score": pl.Float64}
)
_CURVES = pl.Schema(
    dict.fromkeys([*STUDY, "heads"], pl.String)
    | {"demos": pl.Int32, "n": pl.Int64}
    | dict.fromkeys(["score", "ci_low", "ci_high"], pl.Float64)
)

_Trials = Annotated[pl.DataFrame, trials_with("induction", "demos")]


@checked
def induction_scores(trials: _Trials) -> pl.DataFrame:
    """Each head's mean score. `text` is `random`, once for each model, or `task`, for each study and count."""
    scored = trials.drop_nulls("induction")
    random = scored.filter(kind="random_tokens").unique("model", keep="first", maintain_order=True)
    blank = pl.lit(None, pl.String)
    texts = [
        random.with_columns(text=pl.lit("random"), task=blank, prompt=blank),
        scored.filter(kind="induction").with_columns(text=pl.lit("task")),
    ]
    keys = [*STUDY, "text", "demos"]
    tables = [pl.DataFrame(schema=_SCORES)]
    for key, rows in pl.concat(texts).group_by(keys, maintain_order=True):
        scores = by_head(rows["induction"]).mean(axis=0)
        layers, heads = np.indices(scores.shape).reshape(2, -1)
        columns = dict(zip(keys, key, strict=True)) | {"layer": layers, "head": heads, "score": scores.ravel()}
        tables.append(pl.DataFrame(columns).cast(_SCORES))
    return pl.concat(tables)


@checked
def induction_curves(
    trials: _Trials, selection: Selection, resamples: Resamples = 1000, seed: Seed = 0
) -> pl.DataFrame:
    """The mean score on the task's prompts of the `selected` heads, the model's `induction` heads, and `all`."""
    rows = []
    for study, own in studies(trials.drop_nulls("induction")):
        chosen = selection.filter("selected", **dict(zip(STUDY, study, strict=True)))
        random = own.filter(kind="random_tokens")["induction"]
        for (demos,), at_count in own.filter(kind="induction").sort("demos").group_by("demos", maintain_order=True):
            scores = by_head(at_count.sort("instance_hash")["induction"])
            flat = scores.reshape(len(scores), -1)
            sets = {}
            if len(chosen):
                sets["selected"] = scores[:, chosen["layer"].to_numpy(), chosen["head"].to_numpy()]
            if len(random):
                sets["induction"] = flat[:, np.argsort(-by_head(random)[0].ravel(), kind="stable")[:TOP]]
            sets["all"] = flat
            means = np.column_stack([values.mean(axis=1) for values in sets.values()])
            ends = percentile(resampled_means(means, resamples, seed))
            for name, *values in zip(sets, means.mean(axis=0), *ends, strict=True):
                rows.append((*study, name, demos, len(scores), *map(float, values)))
    return pl.DataFrame(rows, _CURVES, orient="row")

"""What patching and ablation do to accuracy, paired on the instances of the evaluation half."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl

from acts_analysis.heads.trials import STUDY, studies, trials_with
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.intervals import percentile, resampled_means
from acts_analysis.stats.sign_flip import holm
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.differences import difference_intervals, paired_differences

CONTROLS = ("random", "same_layer", "mlp")

_SCHEMA = pl.Schema(
    dict.fromkeys([*STUDY, "kind", "target", "against"], pl.String)
    | dict.fromkeys(["layer", "draws", "n"], pl.Int64)
    | dict.fromkeys(["before", "accuracy", "delta", "ci_low", "ci_high", "p", "p_holm"], pl.Float64)
    | dict.fromkeys(["share", "share_low", "share_high", "changed", "draw_min", "draw_max"], pl.Float64)
    | {"interval": pl.String}
)

_Trials = Annotated[pl.DataFrame, trials_with("target", "layer", "draw", "correct", "response")]


class _Contrast(NamedTuple):
    kind: str
    target: str
    against: str
    layer: int | None
    pairs: pl.DataFrame  # instance_hash, value, before
    facts: dict[str, Any]


@checked
def head_effects(
    trials: _Trials, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """The change in accuracy from `against` to `target`. A control is averaged over its draws within each instance.

    The row of kind `gap` is many demonstrations against few. `share` is the part of that gap which a patch recovers or
    an ablation loses; it is given only where the gap's interval leaves out zero. `changed` is the share of replies
    whose text differs. Holm's correction is within a study, with the rows of single layers as a family of their own.
    """
    tables = [pl.DataFrame(schema=_SCHEMA)]
    graded = trials.drop_nulls("correct").with_columns(value=pl.col("correct").cast(pl.Float64))
    for study, rows in studies(graded):
        gap = _paired(rows.filter(kind="many"), rows.filter(kind="few"))
        if gap.is_empty():
            continue
        contrasts = [_Contrast("gap", "many", "few", None, gap, {}), *_contrasts(rows)]
        tested = paired_differences([_differences(each.pairs) for each in contrasts], resamples, seed, interval)
        clear = tested["ci_low"][0] > 0 or tested["ci_high"][0] < 0
        described = [
            dict(zip(STUDY, study, strict=True))
            | {"kind": each.kind, "target": each.target, "against": each.against, "layer": each.layer}
            | {"before": each.pairs["before"].mean(), "accuracy": each.pairs["value"].mean()}
            | each.facts
            | (_share(each, gap, resamples, seed) if clear and each.facts else {})
            | test
            for each, test in zip(contrasts, tested.iter_rows(named=True), strict=True)
        ]
        for family in (True, False):
            if members := [row for row in described if (row["layer"] is None) == family]:
                for row, p in zip(members, holm(np.array([row["p"] for row in members])), strict=True):
                    row["p_holm"] = float(p)
        tables.append(pl.DataFrame([[row.get(key) for key in _SCHEMA] for row in described], _SCHEMA, orient="row"))
    return pl.concat(tables)


def _contrasts(rows: pl.DataFrame) -> Iterator[_Contrast]:
    for kind, base in ("patch", "few"), ("ablate", "many"):
        own, plain = rows.filter(kind=kind), rows.filter(kind=base)
        compared = own.join(plain.select("instance_hash", "value", "response"), on="instance_hash", suffix="_before")
        for (target, layer), some in compared.group_by("target", "layer", maintain_order=True):
            by_draw = some.group_by("draw").agg((pl.col("value") - pl.col("value_before")).mean())["value"]
            facts = {"draws": len(by_draw), "changed": (some["response"] != some["response_before"]).mean()}
            if len(by_draw) > 1:
                facts |= {"draw_min": by_draw.min(), "draw_max": by_draw.max()}
            yield _Contrast(kind, target, base, layer, _paired(some, plain), facts)
        for control in CONTROLS:
            if len(pairs := _paired(own.filter(target="selected"), own.filter(target=control))):
                yield _Contrast(kind, "selected", control, None, pairs, {})


def _paired(rows: pl.DataFrame, base: pl.DataFrame) -> pl.DataFrame:
    before = base.group_by("instance_hash").agg(before=pl.mean("value"))
    return rows.group_by("instance_hash").agg(pl.mean("value")).join(before, on="instance_hash").sort("instance_hash")


def _differences(pairs: pl.DataFrame) -> Floats:
    return (pairs["value"] - pairs["before"]).to_numpy()


def _share(contrast: _Contrast, gap: pl.DataFrame, resamples: int, seed: int) -> dict[str, float]:
    """The effect and the gap are resampled together. A resample with no gap gives no ratio."""
    common = contrast.pairs.join(gap, on="instance_hash", suffix="_gap", maintain_order="left")
    effect = _differences(common) * (1 if contrast.kind == "patch" else -1)
    matrix = np.column_stack([effect, (common["value_gap"] - common["before_gap"]).to_numpy()])
    if not (total := matrix[:, 1].sum()):
        return {}
    draws = resampled_means(matrix, resamples, seed)
    draws = draws[draws[:, 1] != 0]
    low, high = percentile(draws[:, :1] / draws[:, 1:])
    share = {"share": float(effect.sum() / total) + 0.0}
    # Where few instances changed, resampling is too sure; the effect's own interval is widened for that reason.
    own = difference_intervals([effect], resamples, seed).select("ci_low", "ci_high").row(0)
    ends = [float(low[0]), float(high[0]), *(end * len(matrix) / total for end in own)]
    return share | {"share_low": min(ends), "share_high": max(ends)}

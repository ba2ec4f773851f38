"""Patching and ablation, for the section on attention heads. This is no section itself."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from acts_analysis.heads.effects import CONTROLS
from acts_analysis.heads.trials import STUDY, studies
from acts_analysis.report.blocks import Block, Column, Figure, Table, Text
from acts_analysis.report.sections import heads_charts as charts

_LEVEL = 0.05
_CHANGES = {"gap": "many less few", "patch": "patching", "ablate": "ablation"}
_NAMES = {"selected": "selected heads", "random": "random heads", "same_layer": "same-layer heads"}
_NAMES |= {"mlp": "MLP dimensions", "few": "few demonstrations", "many": "many demonstrations"}
_OVERVIEW = [
    *[Column("n", "instances"), Column("few", "few, %", "points"), Column("many", "many, %", "points")],
    *(
        Column(kind, f"{title}, points", "+points", low=f"{kind}_low", high=f"{kind}_high")
        for kind, title in _CHANGES.items()
    ),
    Column("finding", "finding"),
]
_EFFECTS = [
    *[Column("change", "change"), Column("name", "of"), Column("versus", "against")],
    Column("delta", "difference, points", "+points", low="ci_low", high="ci_high"),
    *[Column("p_holm", "p, Holm", "p"), Column("changed", "replies changed, %", "points")],
    Column("share", "share of the gap, %", "points", low="share_low", high="share_high"),
]


def overview(effects: pl.DataFrame, selection: pl.DataFrame, keys: Sequence[str]) -> Iterator[Block]:
    rows = []
    main = pl.col("target").is_in(["many", "selected"]) & ~pl.col("against").is_in(CONTROLS)
    for study, chosen in studies(selection):
        row: dict[str, Any] = dict(zip(STUDY, study, strict=True))
        own = effects.filter(**row)
        for effect in own.filter(main).to_dicts():
            kind = effect["kind"]
            row |= {kind: effect["delta"], f"{kind}_low": effect["ci_low"], f"{kind}_high": effect["ci_high"]}
            if kind == "gap":
                row |= {"n": effect["n"], "few": effect["before"], "many": effect["accuracy"]}
        rows.append(row | {"finding": _finding(own) if chosen["selected"].any() else "no head is selected"})
    caption = (
        "Accuracy on the evaluation half, and its change when the selected heads are patched or ablated, with 95% "
        "intervals. A finding needs a sign-flip test at 5%, after Holm's correction within the model and task."
    )
    names = [Column(key, key) for key in ("model", "task", *keys)]
    yield Table(pl.DataFrame(rows, infer_schema_length=None), [*names, *_OVERVIEW], caption)


def _finding(effects: pl.DataFrame) -> str:
    """An effect belongs to the selected heads only if it also passes every control, in its own direction."""
    found = []
    for kind, base in ("patch", "few"), ("ablate", "many"):
        tests = effects.filter(kind=kind, target="selected")
        clear = tests.filter(pl.col("p_holm") <= _LEVEL)
        for delta in clear.filter(against=base)["delta"]:
            controls = len(tests) - 1
            beaten = len(clear.filter(pl.col("against").is_in(CONTROLS), pl.col("delta") * delta > 0))
            beyond = f"beyond {beaten} of {controls} controls" if controls else "with no control"
            found.append(f"{_CHANGES[kind]} {'helps' if delta > 0 else 'hurts'}, {beyond}")
    return "; ".join(found) or ("no clear effect" if "selected" in effects["target"] else "not tested yet")


def effect_blocks(effects: pl.DataFrame) -> Iterator[Block]:
    rows = effects.filter(pl.col("layer").is_null()).with_columns(
        change=pl.col("kind").replace(_CHANGES | {"gap": "none"}),
        name=pl.col("target").replace(_NAMES),
        versus=pl.col("against").replace(_NAMES),
    )
    if (edits := rows.filter(pl.col("kind") != "gap", ~pl.col("against").is_in(CONTROLS))).is_empty():
        return
    gap = rows.filter(kind="gap").row(0, named=True)
    if gap["ci_low"] <= 0:
        yield Text("Many demonstrations are not clearly better than few here, so a patch has little to recover.")
    caption = f"Paired changes on {gap['n']:,} instances, with 95% intervals. A control is the mean of its draws."
    yield Figure("head-effects", charts.effects(edits), caption)
    caption = "The share of the gap is given only where the gap's interval leaves out zero."
    yield Table(rows, _EFFECTS, f"Each effect, and the selected heads against each control. {caption}")
    if len(layers := effects.drop_nulls("layer")):
        caption = "Patching or ablating the heads of one layer at a time, with 95% intervals."
        yield Figure(
            "head-layers", charts.by_layer(layers.with_columns(name=pl.col("kind").replace(_CHANGES))), caption
        )

"""Finds, for each cell of a new run, the cell of an old run that it is to be compared with."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.support.errors import AnalysisError

OLD, NEW = pl.col("source") == 0, pl.col("source") == 1


class NothingPairs(AnalysisError):
    """Two runs allow no comparison at all."""


class UnrelatedRuns(NothingPairs):
    """Two runs share not even a task."""


@dataclass(frozen=True, kw_only=True)
class Counterparts:
    pairs: pl.DataFrame  # each new cell that pairs, beside the old one's columns, whose names end in `_old`
    alone: pl.DataFrame  # run, the cell, reason
    old_models: list[str]  # those that have no counterpart
    new_models: list[str]
    notes: list[str]


def find_counterparts(cells: pl.DataFrame) -> Counterparts:
    """Cells pair under their own names, and under others only where the match cannot be in doubt."""
    cells, notes = with_paired_names(cells), []
    old_models, new_models = _unmatched(cells, "paired_model")
    if succession(old_models, new_models):
        before, after = old_models.pop(), new_models.pop()
        cells = cells.with_columns(pl.col("paired_model").replace(before, after))
        notes.append(f"The model {after!r} is compared with {before!r}, since neither has another counterpart.")
    # Beside labels that pair, a new label may well be another policy.
    old_labels, new_labels = (cells.filter(side)["paired_label"].unique() for side in (OLD, NEW))
    if len(old_labels) == len(new_labels) == 1 and old_labels[0] != new_labels[0]:
        cells = cells.with_columns(paired_label=pl.lit(new_labels[0]))
        notes.append(f"Each run has one label, so {new_labels[0]!r} is compared with {old_labels[0]!r}.")

    keys = [f"paired_{name}" for name in CELL]
    pairs = cells.filter(NEW).join(cells.filter(OLD), on=keys, suffix="_old", nulls_equal=True, maintain_order="left")
    if pairs.is_empty():
        raise _nothing_pairs(cells)
    alone = cells.filter(~pl.col("cell").is_in(pl.concat([pairs["cell"], pairs["cell_old"]]).implode())).select(
        pl.when(OLD).then(pl.lit("old")).otherwise(pl.lit("new")).alias("run"),
        *CELL,
        reason=pl.when(OLD).then(pl.lit("the new run lacks it")).otherwise(pl.lit("the old run lacks it")),
    )
    return Counterparts(pairs=pairs, alone=alone, old_models=old_models, new_models=new_models, notes=notes)


def succession(old: Collection[str], new: Collection[str]) -> tuple[str, str] | None:
    """Give a model and the checkpoint that follows it, if they are the only two that have no namesake."""
    gone, come = set(old) - set(new), set(new) - set(old)
    return (gone.pop(), come.pop()) if len(gone) == len(come) == 1 else None


def some(names: list[str]) -> str:
    """The first few of these names, for a message."""
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def with_paired_names(cells: pl.DataFrame) -> pl.DataFrame:
    """Add the names that cells pair under, which leave out what may differ from night to night."""
    chosen = pl.col("prompt_params").str.contains(r'"demos":\s*"auto"').fill_null(False)
    plain = pl.col("label").str.replace(r" #\d+$", "")  # the number that an edited job's label gets
    unambiguous = pl.col("label").n_unique().over("source", plain) == 1
    return cells.with_columns(
        paired_model="model",
        paired_task="task",
        paired_label=pl.when(unambiguous).then(plain).otherwise("label"),
        paired_demos=pl.when(~chosen | (pl.len().over("source", "model", "task", "label") > 1)).then("demos"),
    )


def _unmatched(cells: pl.DataFrame, column: str) -> tuple[list[str], list[str]]:
    """The values that only the old run has, and those that only the new one has."""
    old, new = (set(cells.filter(side)[column]) for side in (OLD, NEW))
    return sorted(old - new), sorted(new - old)


def _nothing_pairs(cells: pl.DataFrame) -> NothingPairs:
    start = "the two runs have no configuration in common"
    for name in ("task", "model", "label", "demos"):
        if not set(cells.filter(OLD)[f"paired_{name}"]) & set(cells.filter(NEW)[f"paired_{name}"]):
            old, new = (some(cells.filter(side)[name].unique().sort().to_list()) for side in (OLD, NEW))
            error = UnrelatedRuns if name == "task" else NothingPairs
            return error(f"{start}: the old one has {name} {old}, and the new one {new}")
    return NothingPairs(f"{start}: no model, task, label and demo count occur together in both")

"""Reads the trials on attention heads of all the runs of a report, and finds what is amiss with them."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from acts_analysis.heads.trials import STUDY, load_heads, planned_trials, read_selections
from acts_analysis.results.frames import Source
from acts_analysis.support.labels import some


class HeadTrials(NamedTuple):
    trials: pl.DataFrame
    warnings: list[str]


def read_head_trials(sources: Sequence[Source]) -> HeadTrials:
    parts: list[pl.DataFrame] = []
    warnings = []
    for source in sources:
        if not (source.path and source.manifest and source.manifest.raw["heads"]):
            continue
        own = load_heads(source.path)
        planned = planned_trials(source.manifest.raw, read_selections(source.path))
        if len(waiting := planned.join(own, on=STUDY, how="anti")):
            warnings.append(f"Heads are not selected yet for {_names(waiting)}. Run the job again to go on.")
        due = planned.join(own, on=STUDY, how="semi")
        if lacking := len(due) - len(own.filter(pl.coalesce("error", "grade_error").is_null())):
            warnings.append(f"{lacking:,} of {len(due):,} head trials failed or have not run, and are left out.")
        for earlier in parts:
            if len(twice := own.join(earlier, on=STUDY, how="semi")):
                warnings.append(f"Two runs study the heads of {_names(twice)}. Only the first is shown.")
                own = own.join(earlier, on=STUDY, how="anti", maintain_order="left")
        parts.append(own)
    return HeadTrials(trials=pl.concat(parts) if parts else pl.DataFrame(), warnings=warnings)


def _names(rows: pl.DataFrame) -> str:
    return some([f"{model} on {task}" for model, task in rows["model", "task"].unique(maintain_order=True).rows()])

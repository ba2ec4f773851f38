"""How far a run has come, counted from its committed files."""

from dataclasses import dataclass

import polars as pl

from acts_analysis import load_samples
from acts_analysis.locations import Location
from acts_ray.probing.status import head_counts
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder


@dataclass(frozen=True)
class Status:
    run: str
    samples_planned: int
    samples_done: int
    samples_failed: int  # they did not run, or their grader failed
    head_trials_planned: int  # until the heads are selected, the most that can be needed
    head_trials_done: int
    head_trials_failed: int
    method_tokens: int  # the sum of `total_tokens`
    sampled_tokens: int  # what engines would have decoded, had each sample run alone
    decoded_tokens: int  # what they did decode
    submitted_tokens: int  # context given to engines, over all requests
    cached_tokens: int  # how much of that their prefix caches served
    cacheable_tokens: int  # of prompts, in whole blocks: what an earlier prompt on the same replica began with too
    prefix_cache_share: float | None  # how much of that was served
    edited: bool  # it holds earlier configurations, whose branches the engines' counts may include
    simulated: bool
    errors: dict[str, int]  # the commonest


def read_status(run: str | Location) -> Status:
    folder = RunFolder(run)
    described = manifest.read(folder)
    rows = load_samples(folder.path, ["unit_id", "score", "error", "grade_error", "total_tokens", "sampled_tokens"])
    errors = rows.filter(pl.col("score").is_null()).select(error=pl.coalesce("error", "grade_error")).drop_nulls()
    commonest = errors.group_by("error").len().sort("len", "error", descending=[True, False]).head(5)
    units = rows["unit_id"].unique().implode()
    totals = dict.fromkeys(("decoded_tokens", "submitted_tokens", "cached_tokens", "cacheable_tokens"), 0)
    served = 0
    for name in folder.parts("traces"):
        segments = pl.DataFrame(folder.read_table(name, ["unit_id", *totals])).filter(pl.col("unit_id").is_in(units))
        for column in totals:
            totals[column] += _sum(segments[column])
        served += _sum(segments["cached_tokens"].clip(upper_bound=segments["cacheable_tokens"]))
    trials_planned, trials_done, trials_failed = head_counts(folder, described)
    return Status(
        run=str(folder),
        samples_planned=described["samples_planned"],
        samples_done=rows["score"].count(),
        samples_failed=len(errors),
        head_trials_planned=trials_planned,
        head_trials_done=trials_done,
        head_trials_failed=trials_failed,
        method_tokens=_sum(rows["total_tokens"]),
        sampled_tokens=_sum(rows["sampled_tokens"]),
        **totals,
        prefix_cache_share=served / totals["cacheable_tokens"] if totals["cacheable_tokens"] else None,
        edited=not all(config["current"] for config in described["configs"]),
        simulated=any(model["simulated"] for model in described["models"]),
        errors=dict(commonest.iter_rows()),
    )


def _sum(column: pl.Series) -> int:
    return int(column.cast(pl.Int64).sum())

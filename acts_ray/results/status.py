"""How far a run has come, counted from its committed files, and what it has cost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from acts_analysis.heads.trials import planned_trials, read_selections, read_trials
from acts_analysis.io.columns import ANSWERED
from acts_analysis.io.layout import TABLES
from acts_analysis.io.locations import Location
from acts_analysis.io.manifest import open_run
from acts_analysis.io.samples import read_parts
from acts_analysis.io.usage import ModelUsage, latest_usage, read_pulse
from acts_analysis.support.stage import Stage
from acts_ray.results.folder import RunFolder
from acts_ray.results.lease import is_held
from acts_ray.support.errors import as_input_errors

_OF_SAMPLES = ["unit_id", "metric", "score", "error", "grade_error", "total_tokens", "sampled_tokens"]
_OF_TRACES = ["decoded_tokens", "submitted_tokens", "cached_tokens", "cacheable_tokens"]


@dataclass(frozen=True, kw_only=True)
class Status:
    run: str
    state: Literal["running", "stopped", "finished"]  # a finished one has tried everything, and may have failures
    stage: Stage | None  # while it runs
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
    # These are None for a run whose cost was not measured.
    hours: float | None
    gpu_hours: float | None
    loading_gpu_hours: float | None  # part of those
    wasted_tokens: int | None
    spend: float | None  # on servers, at the job's prices; None too if it has none
    usage_is_partial: bool  # they leave out work that was not measured
    models: list[ModelUsage]
    edited: bool  # it holds earlier configurations, whose branches the engines' counts may include
    tuned: bool  # until it has finished, `samples_planned` is the most that it can need
    simulated: bool
    errors: dict[str, int]  # the commonest

    @property
    def is_complete(self) -> bool:
        """Every planned result is there, and none has failed."""
        return self.samples_done >= self.samples_planned and self.head_trials_done >= self.head_trials_planned

    @property
    def has_tried_all(self) -> bool:
        """This holds for a run with failures too, and not for one that was cut short."""
        samples, trials = self.samples_done + self.samples_failed, self.head_trials_done + self.head_trials_failed
        return samples >= self.samples_planned and trials >= self.head_trials_planned


def read_status(run: str | Location, *, verify: bool = True) -> Status:
    """Without `verify`, the parts' names and sizes are checked, but not their content."""
    folder = RunFolder(run)
    with as_input_errors():
        # These first, so that a run which ends meanwhile is not taken for one that stopped.
        is_running, pulse = is_held(folder.path), read_pulse(folder.path)
        manifest = open_run(folder.path, TABLES if verify else ())
    described = manifest.raw
    sums: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    hashes = [pl.Series(dtype=pl.UInt64)]
    for rows in read_parts(folder.path, manifest, _OF_SAMPLES):  # all at once may not fit in memory
        if len(rows):
            is_done = pl.col("score").is_not_null() | ANSWERED
            sums.update(done=len(rows.filter(is_done)), **{name: _sum(rows[name]) for name in _OF_SAMPLES[-2:]})
            causes = rows.filter(~is_done).select(pl.coalesce("error", "grade_error")).drop_nulls()
            errors.update(dict(causes.group_by("error").len().iter_rows()))
            hashes.append(rows["unit_id"].hash().unique())
    units = pl.concat(hashes).sort()
    for name in folder.parts("traces") if len(units) else ():
        segments = pl.DataFrame(folder.read_table(name, ["unit_id", *_OF_TRACES]))
        own = segments["unit_id"].hash()
        segments = segments.filter(units.gather(units.search_sorted(own).clip(0, len(units) - 1)) == own)
        served = segments["cached_tokens"].clip(upper_bound=segments["cacheable_tokens"])
        sums.update(served=_sum(served), **{column: _sum(segments[column]) for column in _OF_TRACES})
    trials_planned, trials_done, trials_failed = _head_counts(folder, described)
    usage = latest_usage(described, pulse, is_running=is_running)
    status = Status(
        run=str(folder),
        state="running" if is_running else "stopped",
        stage=pulse.stage if pulse and is_running else None,
        hours=usage.hours if usage else None,
        gpu_hours=usage.total("gpu_hours") if usage else None,
        loading_gpu_hours=usage.total("loading_gpu_hours") if usage else None,
        wasted_tokens=usage.total("wasted_tokens") if usage else None,
        spend=usage.spend if usage else None,
        usage_is_partial=usage is None or usage.partial,
        models=list(usage.models.values()) if usage else [],
        samples_planned=described["samples_planned"],
        samples_done=sums["done"],
        samples_failed=errors.total(),
        head_trials_planned=trials_planned,
        head_trials_done=trials_done,
        head_trials_failed=trials_failed,
        method_tokens=sums["total_tokens"],
        sampled_tokens=sums["sampled_tokens"],
        **{column: sums[column] for column in _OF_TRACES},
        prefix_cache_share=sums["served"] / sums["cacheable_tokens"] if sums["cacheable_tokens"] else None,
        edited=not all(config["current"] for config in described["configs"]),
        tuned=bool(described["tuning"]),
        simulated=any(model["simulated"] for model in described["models"]),
        errors=dict(sorted(errors.items(), key=lambda entry: (-entry[1], entry[0]))[:5]),
    )
    if status.has_tried_all and not is_running:
        status = replace(status, state="finished")
    return replace(status, **described.get("pruned", {}))  # what its traces held


def _head_counts(folder: RunFolder, manifest: Mapping[str, Any]) -> tuple[int, int, int]:
    """Planned, done and failed. Until a study's heads are selected, the most that it can need are planned."""
    if not manifest["heads"]:
        return 0, 0, 0
    selections = read_selections(folder.path)
    planned = planned_trials(manifest, selections).unique(["condition_id", "instance_hash"])
    later = sum(study["most_later_trials"] for study in manifest["heads"]["studies"] if study["id"] not in selections)
    stored = read_trials(folder.path, planned, ["error", "grade_error"])
    failed = stored.select(pl.coalesce("error", "grade_error").count()).item()
    return len(planned) + later, len(stored) - failed, failed


def _sum(column: pl.Series) -> int:
    return int(column.cast(pl.Int64).sum())

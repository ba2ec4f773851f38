"""What a run's recommendations save in the model's time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

import acts_analysis
from acts_ray.job.plan import Plan
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.runs import demo_choice
from acts_ray.runs.plan import continuing
from acts_ray.runs.throughput import Policy, check_can_time, time_policies
from acts_ray.runtime.launcher import Launcher
from acts_ray.support.errors import InputError
from acts_ray.support.progress import note


@dataclass(frozen=True, kw_only=True)
class Side:
    label: str
    tokens: float  # for a sample, in the run
    tokens_per_second: float
    seconds: float  # of one replica, for a sample
    timed_samples: int


@dataclass(frozen=True, kw_only=True)
class TimeSaved:
    model: str
    task: str
    simulated: bool
    gpus: float  # of a replica
    batch: int
    baseline: Side
    policy: Side
    token_saving: float
    time_saving: float
    repeats_prompts: bool


def time_saved(plan: Plan, folder: RunFolder, *, max_loss: float | None, baseline: str | None) -> list[TimeSaved]:
    """Time each recommended policy and its baseline. All is checked before a model loads."""
    stored = manifest.read(folder)
    rows = acts_analysis.recommend(acts_analysis.read_results(folder.path), max_loss=max_loss, baseline=baseline)
    plan = continuing(plan, manifest.known_identities(folder))
    if plan.sweeps:
        plan = plan.with_choices(demo_choice.choose(plan, folder))
    manifest.name_configs(folder, plan)
    pairs = list(_pairs(plan, stored, rows))
    if not pairs:
        raise InputError(f"{folder} recommends no policy but the baseline, so there is no saving to time")
    check_can_time([policy for pair in pairs for policy in pair])
    Launcher(plan.inputs).check(weights=True)
    return [_measure(pair, folder) for pair in pairs]


def _pairs(plan: Plan, stored: Mapping[str, Any], rows: pl.DataFrame) -> Iterator[tuple[Policy, Policy]]:
    planned = {config.id: (group, config) for group in plan.groups for config in group.configs}

    def find(row: Mapping[str, Any], label: str, demos: int) -> Policy:
        wanted = {"model": row["model"], "task": row["task"], "label": label, "demos": demos, "split": "test"}
        for entry in stored["configs"]:
            if entry["current"] and wanted.items() <= entry.items() and entry["config_id"] in planned:
                return planned[entry["config_id"]]
        raise InputError(
            f"the job has no {label!r} as the run measured it; give the job and the --set that made the run"
        )

    for row in rows.to_dicts():
        theirs, ours = (row["baseline"], row["baseline_demos"]), (row["label"], row["demos"])
        if row["label"] and row["baseline"] and ours != theirs:
            yield find(row, *theirs), find(row, *ours)
        elif len(rows) > 1:
            note(f"{row['model']} on {row['task']} keeps its baseline")


def _measure(pair: tuple[Policy, Policy], folder: RunFolder) -> TimeSaved:
    """A sample's tokens are the run's, which has far more samples than are timed."""
    rates, group = time_policies(pair), pair[0][0]
    baseline, policy = (
        Side(
            label=config.label,
            tokens=tokens,
            tokens_per_second=rate.billed_per_second,
            seconds=tokens / rate.billed_per_second,
            timed_samples=rate.samples,
        )
        for (_, config), rate, tokens in zip(pair, rates, _mean_tokens(pair, folder), strict=True)
    )
    return TimeSaved(
        model=group.model.name,
        task=group.dataset.task.name,
        simulated=group.model.simulated,
        gpus=group.model.spec.gpus,
        batch=rates[0].batch,
        baseline=baseline,
        policy=policy,
        token_saving=1 - policy.tokens / baseline.tokens,
        time_saving=1 - policy.seconds / baseline.seconds,
        repeats_prompts=any(rate.repeats_prompts for rate in rates),
    )


def _mean_tokens(pair: tuple[Policy, Policy], folder: RunFolder) -> tuple[float, ...]:
    """Give each one's mean over the instances that both have."""
    ids, columns = [config.id for _, config in pair], ["config_id", "instance_hash", "total_tokens"]
    parts = (pl.DataFrame(folder.read_table(name, columns)) for name in folder.parts("samples"))
    rows = pl.concat(part.filter(pl.col("config_id").is_in(ids)) for part in parts)
    means = (pl.col("total_tokens").filter(pl.col("config_id") == each).mean().alias(each) for each in ids)
    return rows.group_by("instance_hash").agg(*means).drop_nulls().select(ids).mean().row(0)

"""Estimates the hours that a job will take, from what an earlier run spent on each unit."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from acts_analysis.io.layout import MANIFEST
from acts_analysis.io.locations import Location
from acts_analysis.io.manifest import Manifest, read_manifest
from acts_analysis.io.night_folders import holds_nights, night_folders
from acts_analysis.io.samples import read_parts
from acts_analysis.io.usage import ModelUsage, latest_usage, read_pulse
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import as_input_errors

_NIGHTS = 7  # the latest, which are searched for a rate


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """This is for the whole job, from an empty folder."""

    run: str  # that the rates are from
    gpu_hours: float  # loading included
    loading_gpu_hours: float
    replica_hours: float
    spend: float | None  # on servers, at that run's prices; None if it had none
    doubts: list[str]  # how the job differs from that run


@dataclass(frozen=True, kw_only=True)
class _Rate:
    usage: ModelUsage
    units: int
    hardware: tuple[str, float]  # the engine, and the GPUs of a replica


def estimate(plan: Plan, out: str | None) -> Estimate | None:
    """`out` is a run or a folder of nights, and by default where the job would run."""
    place = RunFolder(out or Path("runs", plan.name)).path
    with as_input_errors():
        runs = night_folders(place)[: -_NIGHTS - 1 : -1] if holds_nights(place) else [place]
        return next(filter(None, (_from_run(plan, run) for run in runs)), None)


def _from_run(plan: Plan, run: Location) -> Estimate | None:
    if RunFolder(run).read(MANIFEST) is None:
        return None
    manifest = read_manifest(run)
    rates, units = _rates(run, manifest), plan.units_by_model()
    chosen = {model.name: _nearest(model, rates) for model in plan.models if units[model.name]}
    if None in chosen.values():
        return None
    scale = units.total() / sum(rate.units for rate in rates.values())
    working, loading, spends, doubts = Counter[str](), Counter[str](), [], []
    for model in plan.models:
        # One with no units is a judge or a verifier, whose work follows the others'.
        if (rate := chosen.get(model.name) or rates.get(model.identity)) is None:
            doubts.append(f"{model.name} was not in it, and is left out")
            continue
        if rate is not rates.get(model.identity):
            doubts.append(f"{model.name} is taken to be as fast as {rate.usage.name}")
        share = units[model.name] / rate.units if rate.units else scale
        if rate.usage.spend is not None:
            spends.append(share * rate.usage.spend)
        for kind in ("gpu", "replica"):
            loading[kind] += (loads := getattr(rate.usage, f"loading_{kind}_hours"))
            working[kind] += share * (getattr(rate.usage, f"{kind}_hours") - loads)
    # A finished run also holds the counts that `demos: auto` chose, which a plan does not know yet.
    if _work(plan) - (stored := _stored_work(manifest)) or (stored - _work(plan) and not plan.sweeps):
        doubts.append("its tasks, prompts, methods or budgets were others")
    return Estimate(
        run=str(run),
        gpu_hours=working["gpu"] + loading["gpu"],
        loading_gpu_hours=loading["gpu"],
        replica_hours=working["replica"] + loading["replica"],
        spend=sum(spends) if spends else None,
        doubts=doubts,
    )


def _rates(run: Location, manifest: Manifest) -> dict[str, _Rate]:
    """Give them by the model's identity. A run whose cost is known only in part has none."""
    if (usage := latest_usage(manifest.raw, read_pulse(run))) is None or usage.partial:
        return {}
    parts = (part for part in read_parts(run, manifest, ["model", "unit_id", "error"]) if len(part))
    done = [part.filter(pl.col("error").is_null()).select("model", pl.col("unit_id").hash()).unique() for part in parts]
    units = dict(pl.concat(done).unique().group_by("model").len().rows()) if done else {}
    return {
        model["identity"]: _Rate(
            usage=usage.models[model["identity"]],
            units=units.get(model["name"], 0),
            hardware=(model["engine"], model["spec"]["gpus"]),
        )
        for model in manifest.raw["models"]
        if model["identity"] in usage.models
    }


def _nearest(model: Model, rates: Mapping[str, _Rate]) -> _Rate | None:
    """Prefer the model itself, then its namesake, then the last one on the same engine and GPUs."""
    alike = {key: rate for key, rate in rates.items() if rate.units and rate.hardware == _hardware(model)}
    namesakes = (rate for rate in alike.values() if rate.usage.name == model.name)
    return alike.get(model.identity) or next(namesakes, None) or next(reversed(alike.values()), None)


def _hardware(model: Model) -> tuple[str, float]:
    return model.spec.engine, model.spec.gpus


def _work(plan: Plan) -> set[tuple[object, ...]]:
    return {
        (
            *(group.dataset.task.name, group.prompt.style, group.prompt.demos),
            *(config.method, config.think, config.answer, json.dumps(json.loads(config.params), sort_keys=True)),
        )
        for group in plan.groups
        for config in group.configs
    }


def _stored_work(manifest: Manifest) -> set[tuple[object, ...]]:
    return set(manifest.configs["task", "prompt", "demos", "method", "think_budget", "answer_budget", "params"].rows())

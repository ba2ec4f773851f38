"""Plans a job from end to end, without weights or Ray."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from acts_ray.heads.plan import plan_heads
from acts_ray.job.identities import Identities
from acts_ray.job.inputs import Inputs, load_inputs
from acts_ray.job.plan import Plan, plan_samples
from acts_ray.job.source import read
from acts_ray.support.errors import InputError


def make_plan(
    job: str | Path | Mapping[str, Any],
    *,
    data_dir: str | Path | None = None,
    limit: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Plan:
    """Plan a job as it would run into an empty folder."""
    source = read(job)
    for key, value in (overrides or {}).items():
        source.set(key, value)
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, got {limit}")
    if data_dir is not None and not Path(data_dir).is_dir():
        raise InputError(f"--data-dir: {data_dir} is not a folder")
    with source.errors():
        inputs = load_inputs(source, None if data_dir is None else Path(data_dir).resolve(), limit)
    return _plan(inputs, inputs.identities(Identities()))


def continuing(plan: Plan, known: Identities) -> Plan:
    """Plan the job again if a run knows its tasks or methods by other identities."""
    identities = plan.inputs.identities(known)
    return plan if identities == plan.identities else _plan(plan.inputs, identities)


def _plan(inputs: Inputs, identities: Identities) -> Plan:
    with inputs.source.errors():
        plan = plan_samples(inputs, identities)
        return replace(plan, heads=plan_heads(plan))

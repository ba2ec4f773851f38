"""A job's exact prompts, for the peers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acts_ray.engines.spec import EngineSpec
from acts_ray.job.groups import Group
from acts_ray.job.plan import Plan
from acts_ray.runs.plan import make_plan
from benchmarks.speed.setting import Setting


def plan_of(job: Mapping[str, Any], setting: Setting) -> Plan:
    return make_plan(job, data_dir=setting.data_dir, limit=setting.instances)


def spec_of(group: Group, context: int) -> EngineSpec:
    return replace(group.model.spec, context=min(context, group.model.spec.context))


def texts(group: Group) -> list[str]:
    return [group.prefix(0) + case.query for case in group.cases]


def token_ids(group: Group) -> list[list[int]]:
    return list(map(group.model.chat_format.prompt, texts(group)))

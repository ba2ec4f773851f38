"""Refuses, before any model loads, a method that needs confidences which the run's traces were stored without."""

import polars as pl

from acts_ray.decoding.pace import NO_CONFIDENCE
from acts_ray.decoding.tree import first_branch_id
from acts_ray.engines.base import CONFIDENCE
from acts_ray.job.plan import Plan
from acts_ray.results.backlog import Backlog
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import InputError


def check_stored(folder: RunFolder, plan: Plan, backlog: Backlog) -> None:
    needy = [
        (group, index)
        for group in plan.groups
        for index, config in enumerate(group.configs)
        if "confidence" in config.traits.needs and group.share and backlog.units(group)
    ]
    for name in folder.parts("traces") if needy else ():
        rows = pl.DataFrame(folder.read_table(name, ["prompt_id", "unit_id", "branch_id", "kind", "watch"]))
        rows = rows.filter(~pl.col("watch").list.contains(CONFIDENCE), kind="start")
        for group, index in needy:
            config, starts = group.configs[index], rows.filter(prompt_id=group.id).select("unit_id", "branch_id")
            if any(first_branch_id(unit, config.sampling) == branch for unit, branch in starts.iter_rows()):
                raise InputError(f"{config.method} cannot join {folder}: {NO_CONFIDENCE}", *group.variants[index].place)

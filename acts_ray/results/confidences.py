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
    needy = {
        group.id: (group, indices)
        for group in plan.groups
        if (indices := [index for index, each in enumerate(group.configs) if "confidence" in each.traits.needs])
        and group.share
        and backlog.units(group)
    }
    for name in folder.parts("traces") if needy else ():
        rows = pl.DataFrame(folder.read_table(name, ["prompt_id", "unit_id", "branch_id", "kind", "watch"]))
        rows = rows.filter(pl.col("prompt_id").is_in(needy), ~pl.col("watch").list.contains(CONFIDENCE), kind="start")
        for prompt_id, unit_id, branch_id in rows.select("prompt_id", "unit_id", "branch_id").iter_rows():
            group, indices = needy[prompt_id]
            for index in indices:
                if first_branch_id(unit_id, group.configs[index].sampling) == branch_id:
                    method = group.configs[index].method
                    raise InputError(f"{method} cannot join {folder}: {NO_CONFIDENCE}", *group.variants[index].place)

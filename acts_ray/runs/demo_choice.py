"""`demos: auto`: reads the finished development sweeps, and chooses a number of demonstrations from each."""

from typing import Any

import polars as pl

from acts_analysis.curves import choose_demos
from acts_ray.job.development import Sweep
from acts_ray.job.plan import Plan
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import ActsError

_COLUMNS = [
    *("model", "task", "label", "demos", "demos_used", "overflow", "instance_id", "seed", "ordering"),
    *("answer", "correct", "format_score", "error", "config_id", "instance_hash"),
]


def choose(plan: Plan, folder: RunFolder) -> dict[Sweep, dict[str, Any]]:
    """The same rows always give the same choices, so a resumed run needs no record of them."""
    swept = pl.col("config_id").is_in([config_id for sweep in plan.sweeps for config_id in sweep.config_ids])
    rows = pl.concat(pl.DataFrame(folder.read_table(name, _COLUMNS)).filter(swept) for name in folder.parts("samples"))
    return {sweep: _choice(plan, sweep, rows) for sweep in plan.sweeps}


def _choice(plan: Plan, sweep: Sweep, rows: pl.DataFrame) -> dict[str, Any]:
    task, prompt = sweep.dataset.task, sweep.variant.prompt
    label = sweep.label
    rows = rows.filter(
        pl.col("config_id").is_in(sweep.config_ids),
        pl.col("instance_hash").is_in(sweep.development.hashes),
        pl.col("seed") < sweep.seeds,
        pl.col("ordering") < plan.job.orderings,
    )
    if rows["correct"].is_null().all():
        raise ActsError(
            f"cannot choose the demonstrations of {label!r} on {task.name}: every development sample failed"
        )
    proxy = None if prompt.proxy == "none" else prompt.proxy
    found = choose_demos(rows.with_columns(label=pl.lit(label)), proxy).row(0, named=True)
    return {**found, "proxy": proxy, "demo_seed": prompt.demo_seed, "dev_label": rows["label"][0]}

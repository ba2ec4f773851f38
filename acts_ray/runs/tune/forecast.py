"""What loss a job's instances can certify, before any is decoded."""

from typing import Any

from acts_analysis.stats.betting import bar_for, expected_bound
from acts_ray.job.plan import Plan
from acts_ray.runs.tune.field import fields_of

DIFFERING = 0.04  # a share of verdicts, or of answers, that a good policy commonly changes


def certifiable(plan: Plan) -> list[dict[str, Any]]:
    """Give a row for each model and task that has a policy to set against a baseline."""
    rows, counts = [], {}
    for field in fields_of(plan):
        if (candidates := len(field.configs) - 1) and not field.dataset.judge:
            if field.dataset not in counts:
                counts[field.dataset] = len(field.units())
            count, bar = counts[field.dataset], bar_for(candidates, 0)
            rises = DIFFERING / 2 if field.has_labels else 0.0  # without labels, every change counts as a loss
            rows.append(
                {
                    "model": field.model.name,
                    "task": field.dataset.task.name,
                    "instances": count,
                    "candidates": candidates,
                    "loss": expected_bound(count, bar, falls=0, rises=0),
                    "differing": DIFFERING,
                    "loss_if_some_differ": expected_bound(count, bar, falls=DIFFERING - rises, rises=rises),
                }
            )
    return rows

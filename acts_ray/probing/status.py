"""How far a run's head trials have come."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from acts_analysis.heads.trials import planned_trials, read_selections, read_trials
from acts_ray.results.folder import RunFolder


def head_counts(folder: RunFolder, manifest: Mapping[str, Any]) -> tuple[int, int, int]:
    """Planned, done and failed. Until a study's heads are selected, the most that it can need are planned."""
    if not manifest["heads"]:
        return 0, 0, 0
    selections = read_selections(folder.path)
    planned = planned_trials(manifest, selections).unique(["condition_id", "instance_hash"])
    later = sum(study["most_later_trials"] for study in manifest["heads"]["studies"] if study["id"] not in selections)
    stored = read_trials(folder.path, planned, ["error", "grade_error"])
    failed = stored.select(pl.coalesce("error", "grade_error").count()).item()
    return len(planned) + later, len(stored) - failed, failed

"""What MLflow is told of a run: one entry with its counts, and below that one for each model with its results.

No metric's key names a model, so that MLflow can chart one metric across checkpoints and nights.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from math import isfinite
from typing import Any

import acts_analysis
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import Status
from acts_ray.support.hashing import digest

Row = Mapping[str, Any]

_OF_CELLS = ("accuracy", "ci_low", "ci_high", "mean_tokens", "n", "samples", "failed", "ungraded")
_OF_SCORES = ("score", "score_low", "score_high")  # where the task's metric is not accuracy
_OF_CURVES = ("n_c", "n_c_low", "n_c_high", "threshold_like")
_LONGEST_PART = 90  # a key has two, and at most 250 characters


def summarize_run(plan: Plan, folder: RunFolder, status: Status, *, key: str) -> dict[str, Any]:
    cells, curves = _results(folder, status)
    failed, is_complete = status.samples_failed + status.head_trials_failed, status.is_complete
    # MLflow's own states, so that its lists show an incomplete run as one.
    state = "FINISHED" if is_complete else "FAILED" if failed else "KILLED"
    tags = {"acts.job": plan.name, "acts.location": str(folder.path.resolve()), "acts.complete": _flag(is_complete)}
    evaluated = [model for model in plan.models if model.evaluate]
    judges_are_simulated = any(model.simulated for model in plan.models if not model.evaluate)

    def entry(name: str, own_key: str, *, simulated: bool) -> dict[str, Any]:
        marks = ", ".join(["simulated"] * simulated + ["incomplete"] * (not is_complete))
        own_tags = tags | {"acts.simulated": _flag(simulated)}
        return {
            "key": own_key,
            "name": f"{name:.200}" + (f" ({marks})" if marks else ""),
            "state": state,
            "tags": own_tags,
        }

    def of_model(model: Model) -> dict[str, Any]:
        simulated = model.simulated or judges_are_simulated or any(row["simulated"] for row in cells[model.name])
        own = entry(model.name, digest(key, model.name, model.identity), simulated=simulated)
        labels = {f"acts.label.{key_part(row['label'])}": row["label"] for row in cells[model.name]}
        own["tags"] |= {"acts.model": model.name, "acts.model_id": model.spec.id} | labels
        # MLflow lets no parameter change, and none of these can while the identity stays.
        params = {"identity": model.identity, "revision": model.revision, "engine": model.spec.engine}
        return own | {
            "params": params | {"dtype": model.spec.dtype},
            "metrics": _metrics(cells[model.name], curves[model.name]),
        }

    name = plan.name if folder.path.name == plan.name else f"{plan.name} {folder.path.resolve().name}"
    whole = entry(name, key, simulated=status.simulated)
    whole["tags"]["acts.models"] = ", ".join(model.name for model in plan.models)
    counts = {name: value for name, value in asdict(status).items() if type(value) in (int, float)}
    return whole | {"params": {}, "metrics": counts, "models": list(map(of_model, evaluated))}


def key_part(text: str) -> str:
    """Spell a name as MLflow allows. One that had to change ends with a space and its hash, so no two collide."""
    plain = re.sub(r"[^a-z0-9_.-]+", "_", text.lower())[:_LONGEST_PART].strip("._")
    return text if plain and plain == text else f"{plain or '_'} {digest(text)[:10]}"


def _results(folder: RunFolder, status: Status) -> tuple[Mapping[str, list[Row]], Mapping[str, list[Row]]]:
    """Give the rows of the summary and of the thresholds, by model."""
    cells: defaultdict[str, list[Row]] = defaultdict(list)
    curves: defaultdict[str, list[Row]] = defaultdict(list)
    if status.samples_done:
        results = acts_analysis.read_results(folder.path)
        for row in acts_analysis.summarize(results).to_dicts():
            cells[row["model"]].append(row)
        for row in acts_analysis.curves.thresholds(results).to_dicts():
            curves[row["model"]].append(row)
    return cells, curves


def _metrics(cells: list[Row], curves: list[Row]) -> dict[str, float]:
    found: dict[str, Any] = {}
    for row in cells:
        names = (*_OF_CELLS, *(_OF_SCORES if row["metric"] not in ("accuracy", None) else ()))
        demos = f"demos_{row['demos']}/" if row["demos"] else ""
        found |= {f"{_prefix(row)}/{demos}{name}": row[name] for name in names}
    for row in curves:
        found |= {f"{_prefix(row)}/{name}": row[name] for name in _OF_CURVES if row["n_c"] is not None}
    return {key: float(value) for key, value in found.items() if value is not None and isfinite(value)}


def _prefix(row: Row) -> str:
    return f"{key_part(row['task'])}/{key_part(row['label'])}"


def _flag(value: bool) -> str:
    return str(value).lower()

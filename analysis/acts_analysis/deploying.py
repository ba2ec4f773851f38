"""A cell's settings, as the mappings of a job file."""

import json
from typing import Any

from acts_analysis.columns import CELL
from acts_analysis.manifest import Manifest

MAPPINGS = ["method", "budget", "sampling", "prompt"]

_VOTING = ("fork", "self_consistency", "rerank")  # they need a grader to tell which answers are the same


def settings(cell: dict[str, Any], manifest: Manifest | None) -> dict[str, str | None]:
    """Each mapping as JSON, the model's profile, and a vote's grader. What the source does not record is None."""
    raw = manifest.raw if manifest else {"configs": [], "models": [], "tasks": []}
    entries = [
        entry
        for entry in raw["configs"]
        if entry["current"] and entry["split"] == "test" and all(entry[key] == cell[key] for key in CELL)
    ]
    found: dict[str, Any] = {"sampling": entries[0]["sampling"] if entries else None}
    # In another harness's file, `method` and `prompt` may mean anything. Ours come with their settings and a budget.
    params, look = _mapping(cell["params"]), _mapping(cell["prompt_params"])
    if cell["method"] and params is not None and cell["answer_budget"]:
        found["method"] = {"name": cell["method"], **params}
        # A cap changes a prompt only through `overflow`.
        cap = cell["prompt_budget"] if look and "overflow" in look else None
        budget = {"prompt": cap, "think": cell["think_budget"], "answer": cell["answer_budget"]}
        found["budget"] = {key: value for key, value in budget.items() if value is not None}
        if cell["prompt"] and look is not None:
            # The count that `demos: auto` chose takes its place.
            found["prompt"] = {"style": cell["prompt"], **look, "demos": cell["demos"]}
            found["prompt"].pop("proxy", None)
            draws = {entry["demo_seed"] for entry in entries}
            if len(draws) == 1 and draws != {0}:
                found["prompt"]["demo_seed"] = draws.pop()
    profiles = [model["profile"]["name"] for model in raw["models"] if model["name"] == cell["model"]]
    texts = {name: json.dumps(found[name], ensure_ascii=False) if found.get(name) else None for name in MAPPINGS}
    graders = [task["grader"] for task in raw["tasks"] if task["name"] == cell["task"]]
    texts["grader"] = graders[0] if graders and cell["method"] in _VOTING else None
    return texts | {"profile": profiles[0] if profiles else None}


def _mapping(text: str | None) -> dict[str, Any] | None:
    try:
        value = json.loads(text or "")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None

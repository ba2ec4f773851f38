"""A cell's settings, as the mappings of a job file, and the file that they are applied from."""

import json
import re
from hashlib import blake2b
from typing import Any

from acts_analysis.io.columns import CELL
from acts_analysis.io.layout import POLICIES, POLICY
from acts_analysis.io.manifest import Manifest
from acts_analysis.io.schemas import UNCAPPED

MAPPINGS = ["method", "budget", "sampling", "prompt"]


def settings(cell: dict[str, Any], manifest: Manifest | None) -> dict[str, str | None]:
    """Give each mapping as JSON, the model's profile, and a vote's grader. What the source does not record is None."""
    configs: list[dict[str, Any]] = manifest.raw["configs"] if manifest else []
    entries = [
        entry
        for entry in configs
        if entry["current"] and entry["split"] == "test" and all(entry[key] == cell[key] for key in CELL)
    ]
    found: dict[str, Any] = {"sampling": entries[0]["sampling"] if entries else None}
    # In another harness's file, `method` and `prompt` may mean anything. Ours come with their settings and a budget.
    params, look = mapping_of(cell["params"]), mapping_of(cell["prompt_params"])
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
    if manifest and manifest.is_recorded:
        # A pool does not say how its traces were made.
        found = {
            "method": found["method"],
            "budget": {"think": cell["think_budget"]} if cell["think_budget"] < UNCAPPED else None,
        }
    texts = {name: json.dumps(found[name], ensure_ascii=False) if found.get(name) else None for name in MAPPINGS}
    texts |= {"grader": None, "profile": None}
    if manifest and entries:
        texts["profile"] = next(
            each["profile"]["name"] for each in manifest.raw["models"] if each["name"] == cell["model"]
        )
        task = next(each for each in manifest.raw["tasks"] if each["name"] == cell["task"])
        if "answers" in entries[0]["traits"]["needs"] and not task["judge"] and task["grader"] != "lm_eval":
            texts["grader"] = task["grader"]
    return texts


def policy_file(model: str, task: str, *, among_several: bool) -> str:
    """Give the path, inside its run, of the policy for this model and task."""
    if not among_several:
        return POLICY
    readable = re.sub(r"[^a-z0-9.]+", "-", f"{model} {task}".lower()).strip("-.")[:120]
    names = json.dumps([model, task], separators=(",", ":")).encode()
    return f"{POLICIES}/{readable}-{blake2b(names, digest_size=12).hexdigest()[:6]}.yaml"


def mapping_of(text: str | None) -> dict[str, Any] | None:
    """Read a column of settings. In another harness's file it may hold anything."""
    try:
        value = json.loads(text or "")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None

"""What `policy.yaml` holds, and how it is written and read."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from ruamel.yaml import YAML

from acts_analysis.decide.policy import policy_file
from acts_analysis.io.layout import POLICY
from acts_analysis.io.locations import Location, put
from acts_analysis.io.manifest import Manifest
from acts_analysis.io.tuning import Contest
from acts_ray.grading import HARNESS
from acts_ray.job.groups import PARAGRAPH
from acts_ray.job.source import parse_yaml
from acts_ray.results.policy_files import remove_policies
from acts_ray.support.errors import InputError, describe
from acts_ray.support.settings import Settings

MAX_BYTES = 16_000_000  # its demonstrations may be long
_EVIDENCE = ("task", "verdict", "metric", "baseline", "max_loss", "loss_bound", "cost", "saving", "value", "n")

Row = Mapping[str, Any]


class Wording(Settings):
    """What a run put around each question."""

    history: Sequence[dict[str, str]] = ()  # the turns before it, if every question had the same
    before: str = ""
    reordered: Sequence[str] = ()  # `before` in each further ordering of its demonstrations
    after: str = ""
    stop: str | list[str] | None = None  # a pattern that ends a reply, or a task's stop strings
    templated: bool = True  # false: the text went to the model as it was, with no chat template
    labels: list[str] | None = None
    is_cut: bool = False  # some prompts lost demonstrations, or parts of them, to fit a cap


class Measured(Settings):
    """The model that the evidence is of."""

    name: str
    identity: str
    revision: str | None
    engine: str
    dtype: str
    entry: dict[str, Any] | None  # as in a job file; a pool has none


class Policy(Settings):
    policy_version: Literal[1]
    label: str
    model: Measured
    profile: dict[str, Any] | None
    prompt: dict[str, Any] | None
    wording: Wording | None  # an earlier release did not record it
    method: dict[str, Any]
    budget: dict[str, int] | None
    sampling: dict[str, Any] | None
    grader: str | None
    evidence: dict[str, Any]


def read_policy(path: str | Path) -> Policy:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a policy file may have at most {MAX_BYTES:,} bytes")
        return Policy.model_validate(parse_yaml(Path(path).read_bytes(), str(path))[0])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `acts tune` and `acts recommend` write RUN/{POLICY}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path}: not a policy as `acts tune` writes one: {place}: {first['msg']}") from None


def write_policies(run: Location, manifest: Manifest, rows: Sequence[Row]) -> list[Location]:
    """Write a file for each of the run's recommendations that names a policy, and remove those of earlier ones."""
    named = [row for row in rows if row["label"] and row["method"]]
    names = {policy_file(row["model"], row["task"], among_several=len(rows) > 1): row for row in named}
    try:
        remove_policies(run)
        for name, row in names.items():
            if (run / name).exists():
                raise InputError(f"{run / name} is not a policy file of ours, and is in the way; move it")
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            put(run / name, as_yaml(_policy(row, manifest.raw).model_dump()))
    except OSError as error:
        raise InputError(f"cannot write the policy into {run}: {describe(error)}") from None
    return [run / name for name in names]


def as_yaml(content: Mapping[str, Any]) -> bytes:
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.sort_base_mapping_type_on_output, yaml.default_flow_style, yaml.width = False, None, 10_000  # type: ignore[assignment]
    yaml.dump(json.loads(json.dumps(content)), text)  # with nothing shared, so that no aliases are written
    return text.getvalue()


def _policy(row: Row, manifest: Mapping[str, Any]) -> Policy:
    model = next(each for each in manifest["models"] if each["name"] == row["model"])
    task = next(each for each in manifest["tasks"] if (each["name"], each["split"]) == (row["task"], "test"))
    wanted = {key: row[key] for key in ("model", "task", "label", "demos")} | {"split": "test", "current": True}
    config = next(each for each in manifest["configs"] if wanted.items() <= each.items())
    wording = {} if model["pools"] else manifest["wordings"].get(config.get("wording"))
    total = {"total": config["total_budget"]} if config.get("total_budget") else {}
    entry = model.get("entry") or {key: model[key] for key in ("id", "engine")}
    return Policy(
        policy_version=1,
        label=row["label"],
        model=Measured(
            **{key: model[key] for key in Measured.model_fields if key != "entry"},
            entry=None if model["pools"] else entry,
        ),
        profile=None
        if model["pools"]
        else {key: value for key, value in model["profile"].items() if key != "sampling"},
        prompt=row["prompt"],
        wording=None if wording is None else _wording(wording),
        method=row["method"],
        budget=row["budget"] and row["budget"] | total,
        sampling=row["sampling"],
        grader=None if task["judge"] or task["grader"] == HARNESS else task["grader"],
        evidence=_evidence(row, manifest, task["revision"]) | {"orderings": config["orderings"]},
    )


def _wording(stored: Row) -> Wording:
    paragraphs = stored.get("before", "").split(PARAGRAPH)
    reordered = [
        PARAGRAPH.join(paragraphs[each] if isinstance(each, int) else each for each in ordering)
        for ordering in stored.get("reordered", ())
    ]
    return Wording(**{**stored, "reordered": reordered})


def _evidence(row: Row, manifest: Mapping[str, Any], revision: str) -> dict[str, Any]:
    evidence = {key: row[key] for key in (*_EVIDENCE, "simulated")} | {"run": manifest["name"], "data": revision}
    for contest in map(Contest.model_validate, manifest["tuning"]):
        if (contest.model, contest.task) == (row["model"], row["task"]):
            evidence["data"] = contest.reached.revision
    if row["verdict"] == "not certified":  # the row's bound is that of a cheaper policy
        evidence["loss_bound"] = None
    return evidence

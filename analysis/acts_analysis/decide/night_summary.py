"""A night's means, by model, task and configuration. They are stored, so that a trend reads no samples."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from acts_analysis.decide.counterparts import with_paired_names
from acts_analysis.decide.gate import MIN_PAIRED
from acts_analysis.io.checksums import read_checksums
from acts_analysis.io.errors import using
from acts_analysis.io.integrity import check_run
from acts_analysis.io.layout import SUMMARY, table_of
from acts_analysis.io.locations import Location, part_sizes
from acts_analysis.io.manifest_file import read_manifest_file
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import read_inputs
from acts_analysis.stats.basics import TIE
from acts_analysis.stats.intervals import estimate_means

_RESAMPLES = 1000
_OF_TASK = ("grader", "grader_identity", "metric")


class Mean(BaseModel):
    """This is a mean over the instances of some configurations, in which a failed sample counts as wrong."""

    model: str
    task: str | None = None
    label: str | None = None
    demos: int | None = None
    series: str | None = None  # names a configuration alike in every night that the gate would pair it with
    metric: str | None
    n: int
    without_verdict: int
    accuracy: float | None = None  # none if too many samples lack a verdict
    ci_low: float | None = None
    ci_high: float | None = None
    tokens: float | None = None
    basis: str  # hashes what it is a mean over: configurations, instances and grading


class Summary(BaseModel):
    source: str  # hashes what it was made from
    samples_planned: int
    samples_missing: int
    samples_ungraded: int
    samples_without_verdict: int
    mostly_failed: bool
    models: list[Mean]
    tasks: list[Mean]
    configurations: list[Mean]


def summarize_night(night: Location, manifest: Mapping[str, Any] | None = None) -> Summary:
    """Give the stored summary while it is that of the night's samples, and otherwise read them."""
    manifest = manifest or read_manifest_file(night)
    source = _source(night, manifest)
    with using(night / SUMMARY):
        try:
            if (stored := Summary.model_validate_json((night / SUMMARY).read_bytes())).source == source:
                return stored
        except (FileNotFoundError, ValidationError):
            pass
    results = read_inputs([night])
    cells = _with_bases(results.cells, manifest)
    return Summary(
        source=source,
        samples_planned=manifest["samples_planned"],
        samples_missing=max(manifest["samples_planned"] - results.sources[0].rows, 0),
        samples_ungraded=int(cells["ungraded"].sum()),
        samples_without_verdict=_without_verdict(cells),
        mostly_failed=not _has_enough(cells),
        models=_means(results, cells, ["model"]),
        tasks=_means(results, cells, ["model", "task"]),
        configurations=_means(results, cells, ["model", "task", "label", "demos", "series"]),
    )


def _source(night: Location, manifest: Mapping[str, Any]) -> str:
    """Also refuse a night that has lost a part, with as few requests as that takes."""
    listed = read_checksums(night) if manifest["format_version"] > 1 else None
    tables = {"samples", *map(table_of, listed or ())}
    sizes = {name: size for table in tables for name, size in part_sizes(night, table).items()}
    expected = {name: [each and each.size for each in versions] for name, versions in (listed or {}).items()}
    if listed is None or any(sizes.get(name) not in expected.get(name, ()) for name in {*sizes, *expected}):
        check_run(night, manifest["format_version"], ())
    samples = {name: (listed or sizes).get(name) for name in sizes if table_of(name) == "samples"}
    return _digest(samples, *(manifest[key] for key in ("configs", "tasks", "samples_planned", "grading_version")))


def _with_bases(cells: pl.DataFrame, manifest: Mapping[str, Any]) -> pl.DataFrame:
    tasks = {
        task["name"]: _digest(
            sorted(task["instances"]), [task[key] for key in _OF_TASK], task["judge"] or manifest["grading_version"]
        )
        for task in manifest["tasks"]
        if task["split"] == "test"
    }
    demos = pl.when(pl.col("paired_demos") > 0).then(pl.format(" with {} demos", "paired_demos")).otherwise(pl.lit(""))
    cells = with_paired_names(cells).with_columns(series=pl.col("paired_label").cast(pl.String) + demos)
    rows = cells.select("task", "series", "skipped").rows()
    return cells.with_columns(basis=pl.Series([_digest(tasks[row[0]], row) for row in rows], dtype=pl.String))


def _means(results: Results, cells: pl.DataFrame, by: Sequence[str]) -> list[Mean]:
    """Pool as the gate does: every pair of a configuration and an instance counts, and an instance is one cluster."""
    groups = cells.partition_by(list(by), maintain_order=True)
    keyed = [results.keyed(group) for group in groups]
    numbers = [np.concatenate([own for own, _ in each]) for each in keyed]
    values = [np.concatenate([own for _, own in each]) for each in keyed]
    known = [~np.isnan(own) for own in values]
    clusters = [results.clusters_of(own[kept]) for own, kept in zip(numbers, known, strict=True)]
    values = [own[kept] for own, kept in zip(values, known, strict=True)]
    estimates = estimate_means(values, _RESAMPLES, 0, clusters=clusters)
    means = []
    for group, own, estimate in zip(groups, values, estimates, strict=True):
        tokens, metrics = np.concatenate(results.means(group, "tokens")), set(group["metric"] == "win_rate")
        figures = {"accuracy": estimate.value, "ci_low": estimate.low, "ci_high": estimate.high}
        figures["tokens"] = float(tokens.mean()) if len(tokens) else None
        described = {
            "metric": "mixed" if len(metrics) > 1 else "win_rate" if True in metrics else "accuracy",
            "n": len(own),
            "without_verdict": _without_verdict(group),
            "basis": _digest(sorted(group["basis"])),
        }
        names = group.select(by).row(0, named=True)
        means.append(Mean.model_validate(names | described | (figures if _has_enough(group) else {})))
    return means


def _without_verdict(cells: pl.DataFrame) -> int:
    return sum(int(cells[cause].sum()) for cause in ("failed", "missing", "ungraded"))


def _has_enough(cells: pl.DataFrame) -> bool:
    graded = int(cells["samples"].sum())
    return graded > 0 and graded / (graded + _without_verdict(cells)) >= MIN_PAIRED - TIE


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]

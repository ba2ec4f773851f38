"""Brings stored samples up to date without decoding: new labels, gold answers and graders."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import polars as pl
import pyarrow as pa

from acts_analysis.io.columns import ANSWERED
from acts_analysis.io.layout import RETIRED
from acts_analysis.io.schemas import SAMPLES
from acts_ray import grading
from acts_ray.job.plan import Plan
from acts_ray.results import manifest, recovery, retirement, rows as result_rows
from acts_ray.results.cut_offs import CutOffs
from acts_ray.results.folder import RunFolder
from acts_ray.results.policy_files import void_certificates
from acts_ray.results.rows import Row

_OF_CONFIG = ["model", "task", "label", "metric", "params", "prompt_params", "prompt_budget"]
_OF_INSTANCE = ["gold", "meta"]


def rewrite(folder: RunFolder, name: str, indices: list[int], change: Callable[[list[Row]], None]) -> None:
    """Change some rows of a samples file, in place and in order. If none comes out different, nothing is written."""
    if not indices:
        return
    table = folder.read_table(name)
    tables, order, changed = [table], list(range(len(table))), False
    for start in range(0, len(indices), 5000):
        before = table.take(indices[start : start + 5000])
        change(rows := before.to_pylist())
        tables.append(result_rows.to_table(rows, table.schema))
        changed |= not pl.DataFrame(tables[-1]).equals(pl.DataFrame(before))
    for position, index in enumerate(indices, len(table)):
        order[index] = position
    if changed:
        folder.write_table(name, pa.concat_tables(tables).take(order))


def add_columns(folder: RunFolder) -> None:
    """Before new samples join those of an earlier release, give those the later columns, so that all read as one table.

    The first part is changed last, so it tells whether there is anything to do.
    """
    parts = folder.parts("samples") + folder.parts(RETIRED)
    if parts and folder.read_table(parts[0]).schema.names != SAMPLES.names:
        for name in reversed(parts):
            rows = [SAMPLES.empty_table(), folder.read_table(name)]
            folder.write_table(name, pa.concat_tables(rows, promote_options="default"))


def follow_plan(folder: RunFolder, plan: Plan) -> int:
    """Give the current job's samples its labels and gold answers, and grade those that need it. Return how many.

    Rows of another grading version need it, unless the manifest says that they have been checked against this one.
    """
    if not folder.parts("samples"):
        return 0
    checked = manifest.read(folder)["grading_version"] == grading.VERSION
    # Groups that word their queries alike hold the same list of cases.
    cases = {id(group.cases): group.cases for group in plan.groups}
    of_config: dict[str, Row] = {
        config.id: {
            "cases": id(group.cases),
            "model": group.model.name,
            "task": group.dataset.task.name,
            "label": config.label,
            "metric": group.dataset.task.metric,
            "params": config.params,
            "prompt_params": config.prompt_params,
            "prompt_budget": config.prompt_budget,
        }
        for group in plan.groups
        for config in group.configs
    }
    of_instance = {(key, case.hash): case for key in cases for case in cases[key]}
    judged = [dataset.task.name for dataset in plan.datasets if dataset.judge]
    key = ["cases", "instance_hash"]
    configs = _frame(
        [{"config_id": name} | row for name, row in of_config.items()], ["config_id", "cases", *_OF_CONFIG]
    )
    instances = _frame(
        [
            {
                "cases": own_cases,
                "instance_hash": case.hash,
                "gold": case.gold,
                "meta": case.meta,
                "grading": case.rubric,
            }
            for (own_cases, _), case in of_instance.items()
        ],
        [*key, *_OF_INSTANCE, "grading"],
    )
    # A sample that failed has no count of verifier calls, nor has one that waits for its verifier.
    ungraded = pl.col("score").is_null() & pl.col("verifier_calls").is_not_null() & ~pl.col("task").is_in(judged)
    ungraded &= ~(ANSWERED & pl.col("format_score").is_not_null())
    outdated = pl.any_horizontal(pl.col(c).ne_missing(pl.col(f"{c}_right")) for c in _OF_CONFIG + _OF_INSTANCE)
    in_this_version = cache(_in_this_version)
    cut_offs, graded = CutOffs(folder), 0

    def change(rows: list[Row]) -> None:
        nonlocal graded
        due = []
        for row in rows:
            config = of_config[row["config_id"]]
            case = of_instance[config["cases"], row["instance_hash"]]
            row.update({column: config[column] for column in _OF_CONFIG}, gold=case.gold, meta=case.meta)
            rubric = case.rubric
            if in_this_version(row["grading"]) != rubric:
                row.update(dict.fromkeys(result_rows.VERDICT_COLUMNS), grading=rubric)
            unchecked = row["grading"] != rubric and not checked
            if (row["score"] is None or unchecked) and row["verifier_calls"] is not None and row["task"] not in judged:
                due.append(row)
        _grade(due, grader, cut_offs, in_this_version)
        graded += len(due)

    with grading.GradingProcess(str(plan.source.folder)) as grader:
        for name in folder.parts("samples"):
            columns = [
                "config_id",
                "score",
                "verifier_calls",
                "instance_hash",
                "grading",
                "error",
                "grade_error",
                "format_score",
            ]
            stored = pl.DataFrame(folder.read_table(name, columns + _OF_CONFIG + _OF_INSTANCE)).with_row_index()
            stored = stored.join(configs, on="config_id").join(instances, on=key)
            other_rubric = pl.col("grading") != pl.col("grading_right")
            if checked:
                rubrics = stored.filter(other_rubric)["grading"].unique()
                stored = stored.with_columns(pl.col("grading").replace(rubrics, list(map(in_this_version, rubrics))))
            rewrite(folder, name, sorted(stored.filter(ungraded | outdated | other_rubric)["index"]), change)
    return graded


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    types = {"cases": pl.Int64, "prompt_budget": pl.Int32}
    return pl.DataFrame(rows, {column: types.get(column, pl.String) for column in columns})


def regrade(folder: RunFolder) -> dict[str, int]:
    """Grade every sample of a built-in grader again, from what the run itself holds."""
    counts = {"graded": 0, "changed": 0, "skipped": 0}
    in_this_version = cache(_in_this_version)
    described, cut_offs = manifest.read(folder), CutOffs(folder)
    recovery.check(folder)
    checked = described["grading_version"] == grading.VERSION
    manifest.set_grading_version(folder, grading.VERSION if checked else None)
    retirement.follow_manifest(folder)

    @cache
    def is_built_in(rubric: str) -> bool:
        return grading.Rubric.from_json(rubric).grader in grading.GRADERS

    def change(rows: list[Row]) -> None:
        before = [(row["correct"], row["correct_strict"], row["score"]) for row in rows]
        answers = [row["answer"] for row in rows]
        _grade(rows, grader, cut_offs, in_this_version)
        after = [(row["correct"], row["correct_strict"], row["score"]) for row in rows]
        counts["changed"] += sum(old != new for old, new in zip(before, after, strict=True))
        if before != after or answers != [row["answer"] for row in rows]:
            void_certificates(folder)

    with grading.GradingProcess() as grader:
        for name in folder.parts("samples"):
            rows = pl.DataFrame(folder.read_table(name, ["grading", "verifier_calls"])).rows()
            due = [index for index, (rubric, calls) in enumerate(rows) if calls is not None and is_built_in(rubric)]
            rewrite(folder, name, due, change)
            counts["graded"] += len(due)
            counts["skipped"] += len(rows) - len(due)
    if all(task["judge"] or task["grader"] in grading.GRADERS for task in described["tasks"]):
        manifest.set_grading_version(folder, grading.VERSION)
    return counts


def _grade(
    rows: list[Row], grader: grading.GradingProcess, cut_offs: CutOffs, in_this_version: Callable[[str], str]
) -> None:
    """A row that comes out as it was keeps its rubric, with the version that first gave that verdict."""
    cut_offs.mark(rows)
    copies = [
        row | {"grading": in_this_version(row["grading"]), "candidates": list(map(dict, row["candidates"]))}
        for row in rows
    ]
    result_rows.grade(copies, grader)
    for row, copy in zip(rows, copies, strict=True):
        if any(row[column] != copy[column] for column in (*result_rows.VERDICT_COLUMNS, "chosen", "candidates")):
            row.update(copy)


def _in_this_version(stored: str) -> str:
    """The version of a user's grader goes on with `+` and the hash of its source. A judge's is its identity."""
    rubric = grading.Rubric.from_json(stored)
    _, plus, source = rubric.version.partition("+")
    version = rubric.version if rubric.grader == "judge" else f"{grading.VERSION}{plus}{source}"
    return replace(rubric, version=version).to_json()

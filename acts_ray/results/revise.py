"""Brings stored samples up to date without decoding: new labels, gold answers and graders."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import polars as pl
import pyarrow as pa

from acts_ray import grading
from acts_ray.job.plan import Plan
from acts_ray.results import rows as result_rows
from acts_ray.results.folder import RunFolder
from acts_ray.results.rows import Row
from acts_ray.results.schema import SAMPLES

_OF_CONFIG = ["model", "label", "metric"]
_OF_INSTANCE = ["gold", "grading", "meta"]


def rewrite(folder: RunFolder, name: str, indices: list[int], change: Callable[[list[Row]], None]) -> None:
    """Change some rows of a samples file, in place and in order."""
    if not indices:
        return
    table = folder.read_table(name)
    tables, order = [table], list(range(len(table)))
    for start in range(0, len(indices), 5000):
        rows = table.take(indices[start : start + 5000]).to_pylist()
        change(rows)
        tables.append(pa.Table.from_pylist(rows, SAMPLES))
    for position, index in enumerate(indices, len(table)):
        order[index] = position
    folder.write_table(name, pa.concat_tables(tables).take(order))


def follow_plan(folder: RunFolder, plan: Plan) -> int:
    """Give the current job's samples its labels and gold answers, and grade those that need it. Returns how many."""
    if not folder.parts("samples"):
        return 0
    of_config = {
        config.id: (group.model.name, config.label, group.dataset.task.metric)
        for group in plan.groups
        for config in group.configs
    }
    styles = {(group.dataset.task.name, group.prompt.style): group for group in plan.groups}
    of_instance = {
        (*style, case.hash): (case.gold, case.rubric, case.meta)
        for style, group in styles.items()
        for case in group.cases
    }
    judged = [dataset.task.name for dataset in plan.datasets if dataset.judge]
    key = ["task", "prompt", "instance_hash"]
    configs = pl.DataFrame([(k, *v) for k, v in of_config.items()], ["config_id", *_OF_CONFIG], orient="row")
    instances = pl.DataFrame([(*k, *v) for k, v in of_instance.items()], key + _OF_INSTANCE, orient="row")
    ungraded = pl.col("score").is_null() & pl.col("error").is_null() & ~pl.col("task").is_in(judged)
    outdated = pl.any_horizontal(pl.col(c) != pl.col(f"{c}_right") for c in _OF_CONFIG + _OF_INSTANCE)
    graded = 0

    def change(rows: list[Row]) -> None:
        nonlocal graded
        for row in rows:
            rubric = row["grading"]
            row.update(zip(_OF_CONFIG, of_config[row["config_id"]], strict=True))
            row.update(zip(_OF_INSTANCE, of_instance[row["task"], row["prompt"], row["instance_hash"]], strict=True))
            if row["grading"] != rubric:
                row.update(dict.fromkeys(result_rows.VERDICT_COLUMNS))
        due = [row for row in rows if row["score"] is None and row["error"] is None and row["task"] not in judged]
        result_rows.grade(due, grader)
        graded += len(due)

    with grading.GradingProcess(str(plan.source.folder)) as grader:
        for name in folder.parts("samples"):
            columns = ["config_id", "score", "error", *key, *_OF_CONFIG, *_OF_INSTANCE]
            stored = pl.DataFrame(folder.read_table(name, columns)).with_row_index()
            stale = stored.join(configs, on="config_id").join(instances, on=key).filter(ungraded | outdated)
            rewrite(folder, name, sorted(stale["index"]), change)
    return graded


def regrade(folder: RunFolder) -> dict[str, int]:
    """Grade every sample of a built-in grader again, from what the run itself holds."""
    counts = {"graded": 0, "changed": 0, "skipped": 0}

    @cache
    def updated(stored: str) -> str | None:
        rubric = grading.Rubric.from_json(stored)
        return replace(rubric, version=str(grading.VERSION)).to_json() if rubric.grader in grading.GRADERS else None

    def change(rows: list[Row]) -> None:
        before = [(row["correct"], row["correct_strict"], row["score"]) for row in rows]
        for row in rows:
            row["grading"] = updated(row["grading"])
        result_rows.grade(rows, grader)
        after = [(row["correct"], row["correct_strict"], row["score"]) for row in rows]
        counts["changed"] += sum(old != new for old, new in zip(before, after, strict=True))

    with grading.GradingProcess() as grader:
        for name in folder.parts("samples"):
            stored = pl.DataFrame(folder.read_table(name, ["grading", "error"]))
            due = [i for i, (rubric, error) in enumerate(stored.iter_rows()) if error is None and updated(rubric)]
            rewrite(folder, name, due, change)
            counts["graded"] += len(due)
            counts["skipped"] += len(stored) - len(due)
    return counts

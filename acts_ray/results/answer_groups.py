"""Stores which spellings of an instance's answers are the same, since analysis has no grader to ask."""

import polars as pl

from acts_analysis.io.layout import ANSWER_GROUPS, table_of
from acts_analysis.io.metrics import NO_GOLD
from acts_analysis.io.schemas import ANSWERS
from acts_ray import grading
from acts_ray.formats.trials import as_reply
from acts_ray.grading.sorting import Text, sorting
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder

_INSTANCE = ["task", "instance_hash", "grader"]


def update(folder: RunFolder) -> None:
    """Sort the answers of the instances that have gained or lost one. Only majority@k and agreement compare them."""
    described = manifest.read(folder)
    repeated = {each["task"] for each in described["configs"] if each["current"] and each["seeds"] > 1}
    graders = {
        task["name"]: f"{task['grader']} {grading.VERSION}"
        for task in described["tasks"]
        if task["grader"] in grading.WITH_SPELLINGS and (task["name"] in repeated or task["metric"] == NO_GOLD)
    }
    exists = ANSWER_GROUPS in folder.parts(table_of(ANSWER_GROUPS))
    if not graders and not exists:
        return
    stored = pl.DataFrame(folder.read_table(ANSWER_GROUPS) if exists else ANSWERS.empty_table())
    known = stored.group_by(_INSTANCE).agg(pl.col("answer", "answer_group").sort_by("answer"))
    wanted = _answers(folder, graders).join(known, on=[*_INSTANCE, "answer"], how="left").sort(_INSTANCE)
    new = wanted.filter(pl.col("answer_group").is_null())
    if len(new) or len(wanted) != len(known):
        rows = pl.concat([wanted.drop_nulls("answer_group"), _sorted(new)]).explode("answer", "answer_group")
        folder.write_table(ANSWER_GROUPS, rows.select(ANSWERS.names).to_arrow().cast(ANSWERS))


def _answers(folder: RunFolder, graders: dict[str, str]) -> pl.DataFrame:
    """Give the list of the distinct answers of each instance that has several."""
    found = pl.DataFrame(schema=dict.fromkeys(["task", "instance_hash", "answer"], pl.String))
    for name in folder.parts("samples"):
        rows = pl.DataFrame(folder.read_table(name, found.columns)).filter(pl.col("task").is_in(graders))
        found = pl.concat([found, rows.select(found.columns).drop_nulls()]).unique()
    by_instance = found.with_columns(grader=pl.col("task").replace(graders)).group_by(_INSTANCE)
    return by_instance.agg(pl.col("answer").sort()).filter(pl.col("answer").list.len() > 1)


def _sorted(instances: pl.DataFrame) -> pl.DataFrame:
    """An answer that cannot be read again stands for itself."""
    lists = instances["answer"].to_list()
    rubrics = [grading.Rubric(grader=grader.partition(" ")[0]).to_json() for grader in instances["grader"]]
    with grading.GradingProcess() as grader:
        verdicts = grader.grade(
            sorting(rubric, [Text(as_reply(answer)) for answer in answers])
            for rubric, answers in zip(rubrics, lists, strict=True)
        )
    groups = [
        [
            own if first is None else answers[first]
            for own, first in zip(answers, verdict.groups or [None] * len(answers), strict=True)
        ]
        for answers, verdict in zip(lists, verdicts, strict=True)
    ]
    return instances.with_columns(answer_group=pl.Series(groups, dtype=pl.List(pl.String)))

"""Tells the model the labels of a `label` task, which it could otherwise only guess."""

import re
from dataclasses import replace
from functools import cache

from acts_ray.tasks.instances import fold
from acts_ray.tasks.task import Instance, Task


def with_labels(task: Task) -> Task:
    """The task with the labels after each question that does not name them all, in its demonstrations too."""
    if task.grader != "label":
        return task
    pool = task.pool
    return replace(
        task,
        instances=list(map(_with_labels, task.instances)),
        pool=cache(lambda: list(map(_with_labels, pool()))) if pool else None,
    )


def _with_labels(instance: Instance) -> Instance:
    question = fold(instance.question)
    if all(_as_word(label).search(question) for label in instance.options):
        return instance
    listed = ("; " if any("," in label for label in instance.options) else ", ").join(instance.options)
    return replace(
        instance,
        question=f"{instance.question}\nAnswer with one of: {listed}",
        layout=[*instance.layout, f"LABELS=[{listed}]"] if instance.layout else (),
    )


@cache
def _as_word(label: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(fold(label))}(?![\w-])")

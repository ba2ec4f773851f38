"""Tells the model the labels of a `label` task, which it could otherwise only guess."""

import re
from collections.abc import Collection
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


def asking_for(question: str, labels: Collection[str]) -> str:
    """Add the labels to a question that does not name them all."""
    folded = fold(question)
    is_named = all(_as_word(label).search(folded) for label in labels)
    return question if is_named else f"{question}\nAnswer with one of: {_listed(labels)}"


def _with_labels(instance: Instance) -> Instance:
    if (question := asking_for(instance.question, instance.options)) == instance.question:
        return instance
    layout = [*instance.layout, f"LABELS=[{_listed(instance.options)}]"] if instance.layout else ()
    return replace(instance, question=question, layout=layout)


def _listed(labels: Collection[str]) -> str:
    return ("; " if any("," in label for label in labels) else ", ").join(labels)


@cache
def _as_word(label: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(fold(label))}(?![\w-])")

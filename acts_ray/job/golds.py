"""Finds gold answers that the grader cannot read, before anything is decoded for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acts_ray.grading import self_mismatches
from acts_ray.job.datasets import Dataset
from acts_ray.job.variant import Variant
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at
from acts_ray.tasks.task import Instance

# A benchmark may lose this many questions, or this share if that is more, and still go by its name.
_FEW = 3
_FEW_SHARE = 0.02


def with_readable_golds(datasets: Sequence[Dataset], variants: Sequence[Variant], folder: Path) -> list[Dataset]:
    """Grade each gold answer against itself. All tasks go in one call, since it starts a process."""
    cases = [
        (dataset, format, instance)
        for dataset in datasets
        for format in _formats(dataset, variants)
        for instance in dataset.task.instances
    ]
    rubrics = [dataset.rubric(instance, format) for dataset, format, instance in cases]
    unread: defaultdict[Dataset, dict[str, Instance]] = defaultdict(dict)
    for dataset, _, instance in (cases[index] for index in self_mismatches(rubrics, str(folder))):
        unread[dataset][instance.id] = instance
    return [_resolved(dataset, unread[dataset]) if dataset in unread else dataset for dataset in datasets]


def _formats(dataset: Dataset, variants: Sequence[Variant]) -> list[str]:
    if dataset.task.grader == "judge" or dataset.task.borrowed or not dataset.task.has_gold:
        return []
    with at(*dataset.place):
        return sorted({dataset.style(prompt).format for prompt in dict.fromkeys(each.prompt for each in variants)})


def _resolved(dataset: Dataset, unread: dict[str, Instance]) -> Dataset:
    task, first = dataset.task, next(iter(unread.values()))
    share, example = f"{len(unread):,} of {len(task.instances):,}", f"{first.gold!r:.60} (instance {first.id})"
    if plugins.is_plugin(task.grader):  # its gold may be a test or a rubric, and no reply
        note = f"{share} gold answers do not match themselves under the {task.grader} grader, such as {example}"
        return dataset.with_task(replace(task, notes=(*task.notes, note)))
    cause = f"the {task.grader} grader cannot read"
    if first.place:
        others = f", nor {len(unread) - 1:,} more" if len(unread) > 1 else ""
        advice = "correct it, or choose another `grader` or `target`"
        raise InputError(f"{first.place}: {cause} the gold answer {first.gold!r:.80}{others}; {advice}", *dataset.place)
    kept = [instance for instance in task.instances if instance.id not in unread]
    if not kept or len(unread) > max(_FEW, _FEW_SHARE * len(task.instances)):
        raise InputError(
            f"{task.name}: {cause} {share} gold answers, such as {example}; check that the data is this benchmark's",
            *dataset.place,
        )
    # Nobody can correct a published answer, so the question goes, and the report says so.
    gap = f"{share} questions are left out, since {cause} their gold answers, such as {example}"
    return dataset.with_task(replace(task, instances=kept, gaps=(*task.gaps, gap)))

"""The limit on a job's samples, which generated tasks must meet before their instances are made."""

from collections.abc import Callable, Sequence
from pathlib import Path

from acts_ray.job.configs import make_groups
from acts_ray.job.datasets import Dataset, job_settings, task_entry
from acts_ray.job.models import Model
from acts_ray.job.schema import JobFile
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError, at
from acts_ray.tasks import load_tasks
from acts_ray.tasks.registry import generated_entries

MAX_SAMPLES = 200_000_000  # the driver keeps a byte for each


def check_samples(count: int, *, at_least: bool = False) -> None:
    if count > MAX_SAMPLES:
        raise InputError(f"the job has {'at least ' * at_least}{count:,} samples; the limit is {MAX_SAMPLES:,}")


def check_generated(
    job: JobFile,
    variants: Sequence[Variant],
    *,
    model_count: int,
    models: Callable[[], list[Model]],
    folder: Path,
    limit: int | None,
) -> None:
    """Plan one instance of each generated task, and multiply. The models are resolved only if the job may be over."""
    entries = []
    for place, given in job.tasks.entries():
        with at(*place):
            entries += [(place, job_settings(given), *each) for each in generated_entries(task_entry(given, limit))]
    most_each = model_count * job.orderings * sum(variant.seeds or job.seeds for variant in variants)
    if most_each * sum(count for *_, count in entries) <= MAX_SAMPLES:
        return
    by_name, samples = {model.name: model for model in models()}, 0
    for place, settings, entry, count in entries:
        with at(*place):
            (task,) = load_tasks(entry | {"limit": 1}, folder=folder, data_dir=None)
        dataset = Dataset(task=task, identity=task.name, place=place, grader_version="", settings=settings)
        fixed = dataset.own_variants([variant for variant in variants if variant.prompt.demos != "auto"])
        for model in (model for model in by_name.values() if model.evaluate):
            samples += count * sum(group.samples for group in make_groups(job, model, dataset, fixed, by_name))
        check_samples(samples, at_least=True)

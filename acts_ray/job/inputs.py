"""Checks a job, and loads what it names: data, tokenizers and the user's code. It needs no weights and no Ray."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from acts_ray.job.datasets import Dataset, read_datasets
from acts_ray.job.golds import with_readable_golds
from acts_ray.job.identities import Identities, user_method
from acts_ray.job.judges import resolve_judge
from acts_ray.job.methods import read_variants
from acts_ray.job.model_entries import Listed, read_entries
from acts_ray.job.models import Model, resolve_all
from acts_ray.job.needs import check_variables
from acts_ray.job.pools import read_pools
from acts_ray.job.schema import JobFile
from acts_ray.job.size import check_generated
from acts_ray.job.source import Source
from acts_ray.job.variant import Variant
from acts_ray.prompts import briefs
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import check

MAX_CONFIGS = 200_000  # over all models and tasks


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """A job, checked and with its data and tokenizers loaded. Nothing in it has an id yet."""

    source: Source
    job: JobFile
    limit: int | None
    models: list[Model]
    datasets: list[Dataset]
    variants: list[Variant]
    user_methods: Mapping[str, tuple[str, str]]  # the fingerprint and the source's hash, by name
    user_code: Mapping[str, bytes]  # as it was when those were made, whatever is edited during the run

    @property
    def name(self) -> str:
        return self.job.name or self.source.default_name

    def identities(self, known: Identities) -> Identities:
        """Give those that the job has in a run that knows these."""
        tasks = known.of_tasks([dataset.task.name for dataset in self.datasets])
        return Identities(tasks=tasks, methods=known.of_methods(dict(self.user_methods.values())))


def load_inputs(source: Source, data_dir: Path | None, limit: int | None) -> Inputs:
    """Quick checks come first, so that a typo is reported at once."""
    if "overflow" in source.data:
        raise InputError("is a setting of `prompts`, as in `prompts: {demos: 8, overflow: skip}`", "overflow")
    job, folder = check(JobFile, source.data), source.folder
    if job.name and (Path(job.name).name != job.name or job.name == ".." or not job.name.isprintable()):
        raise InputError(f"it names the run's folder, so it cannot be {job.name!r}", "name")
    variants = read_variants(job, folder)
    own_methods = sorted({name for variant in variants for name in variant.methods if plugins.is_plugin(name)})
    user_methods = {name: user_method(name, folder) for name in own_methods}
    code = _sources(own_methods, folder)
    models, datasets = (
        _of_pools(job, variants, folder, limit) if job.pools else _of_models(job, variants, folder, data_dir, limit)
    )
    code = _sources({dataset.task.grader for dataset in datasets}, folder) | code
    for borrowed in filter(None, (dataset.task.borrowed for dataset in datasets)):
        code |= borrowed.sources
    return Inputs(
        source=source,
        job=job,
        limit=limit,
        models=models,
        datasets=with_readable_golds(datasets, variants, folder),
        variants=variants,
        user_methods=user_methods,
        user_code=code,
    )


def _of_models(
    job: JobFile, variants: Sequence[Variant], folder: Path, data_dir: Path | None, limit: int | None
) -> tuple[list[Model], list[Dataset]]:
    entries = read_entries(job.models, folder)
    _check_spend(job, entries)
    resolve = cache(partial(resolve_all, entries, folder))
    check_generated(job, variants, model_count=len(entries), models=resolve, folder=folder, limit=limit)
    datasets = read_datasets(job.tasks, folder, data_dir, limit)
    evaluated = [each for each in entries if each.entry.evaluate]
    if not evaluated:
        raise InputError("every model has `evaluate: false`", "models")
    _check_count(len(evaluated) * len(datasets) * len(variants))
    resolved = resolve()
    check_variables([model for model in resolved if model.evaluate], variants)
    for dataset in datasets:
        if dataset.task.grader == "judge":
            with at(*dataset.place):
                brief = briefs.PREFERENCE if dataset.task.metric == "win_rate" else briefs.GRADE
                dataset.judge = resolve_judge(dataset.settings.judge, resolved, brief)
    return resolved, datasets


def _of_pools(
    job: JobFile, variants: Sequence[Variant], folder: Path, limit: int | None
) -> tuple[list[Model], list[Dataset]]:
    _check_spend(job, [])
    models, datasets = read_pools(job, folder, limit)
    _check_count(sum(len(model.pools) for model in models) * len(variants))
    return models, datasets


def _check_count(configurations: int) -> None:
    if configurations > MAX_CONFIGS:
        raise InputError(f"the job has {configurations:,} configurations; the limit is {MAX_CONFIGS:,}")


def _check_spend(job: JobFile, entries: Sequence[Listed]) -> None:
    if job.limits.spend is None:
        return
    if not (served := [each for each in entries if each.entry.url]):
        raise InputError(
            "counts what servers charge, and the job has none; `gpu_hours` limits its own", "limits", "spend"
        )
    if free := [each for each in served if each.entry.price is None]:
        raise InputError("limits.spend needs its `price`, as in {input: 1.25, output: 10}", *free[0].place)


def _sources(names: Iterable[str], folder: Path) -> dict[str, bytes]:
    packs = (plugins.sources(name, folder) for name in names if plugins.is_plugin(name))
    return {path: text for pack in packs for path, text in pack.items()}

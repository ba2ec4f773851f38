"""Resolves the `pools` section into the models and tasks that it stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from acts_analysis.io.metrics import NO_GOLD
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.engines.spec import RECORDED, EngineSpec
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.grading import GRADERS
from acts_ray.job.datasets import Dataset, grader_version
from acts_ray.job.models import Model
from acts_ray.job.schema import JobFile, PoolEntry
from acts_ray.job.section import Place
from acts_ray.pools.answers import Grading
from acts_ray.pools.layouts import read_layout
from acts_ray.pools.trace_pool import TracePool
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest
from acts_ray.support.plugins import is_plugin
from acts_ray.support.settings import expand
from acts_ray.tasks.entry import Places
from acts_ray.tasks.instances import revision_of, sample
from acts_ray.tasks.readers.files import check_keys
from acts_ray.tasks.task import Task

# Planning asks a model for its format, and a pool's is never used.
PROFILE = replace(PROFILES["qwen3"], name="recorded", sampling=Sampling())


def read_pools(job: JobFile, folder: Path, limit: int | None) -> tuple[list[Model], list[Dataset]]:
    datasets: dict[str, Dataset] = {}
    pools: dict[str, dict[str, TracePool]] = {}
    places: dict[str, Place] = {}
    for place, entry in pool_entries(job):
        with at(*place):
            model, task, pool = _read(entry, Places(folder, None), limit)
            if task.name in pools.setdefault(model, {}):
                raise InputError(f"two pools have the model {model!r} and the task {task.name!r}; name them apart")
            version = grader_version(task.grader, folder)
            dataset = Dataset(task=task, identity=task.name, place=place, grader_version=version)
            if _questions(datasets.setdefault(task.name, dataset).task) != _questions(task):
                raise InputError(
                    f"another pool of the task {task.name!r} has other questions, gold answers or another grader; give "
                    "this one another `task`"
                )
        pools[model][task.name], places[model] = pool, places.get(model, place)
    return [_model(name, own, places[name]) for name, own in pools.items()], list(datasets.values())


def pool_entries(job: JobFile) -> Iterator[tuple[Place, PoolEntry]]:
    for place, given in job.pools.entries() if job.pools else ():
        with at(*place):
            entries = expand(PoolEntry, given)
        yield from ((place, entry) for entry in entries)


def _read(entry: PoolEntry, places: Places, limit: int | None) -> tuple[str, Task, TracePool]:
    if entry.grader not in GRADERS and not is_plugin(entry.grader):
        raise InputError(unknown("grader", entry.grader, [*GRADERS, "module:function"]), "grader")
    path, named = places.resolve(entry.path), {"model": entry.model, "task": entry.task}
    check_keys(entry, path)
    with at("path"):
        grading = Grading(grader=entry.grader, has_gold=bool(entry.target), target_is=entry.target_is)
        contents = read_layout(path, entry, grading, named)
    has_gold = bool(contents.instances[0].gold)
    task = Task(
        name=entry.task or path.stem,
        grader=entry.grader,
        instances=sample(contents.instances, min(filter(None, (entry.limit, limit)), default=None)),
        revision=revision_of(contents.instances),
        metric="accuracy" if has_gold else NO_GOLD,
        notes=(f"{entry.path} has no column `gold`, so only agreement is measured",)
        if entry.target and not has_gold
        else (),
    )
    traces = {each.id: own for each, own in zip(contents.instances, contents.traces, strict=True)}
    return entry.model or "recorded", task, TracePool(path=entry.path, traces=traces, probe_every=contents.probe_every)


def _questions(task: Task) -> tuple[str, str, set[str]]:
    return task.grader, task.revision, {instance.id for instance in task.instances}


def _model(name: str, pools: Mapping[str, TracePool], place: Place) -> Model:
    """What its pools hold goes into the ids of their groups, so that a new pool leaves the others' samples alone."""
    return Model(
        name=name,
        revision=digest(sorted(pool.revision for pool in pools.values())),
        spec=EngineSpec(engine=RECORDED, id=name, dtype="none", context=2**31 - 1),
        chat_format=ChatFormat(PROFILE, SimTokenizer()),
        identity=digest(RECORDED, name),
        evaluate=True,
        price=None,
        place=place,
        engine_fault=None,
        pools=pools,
    )

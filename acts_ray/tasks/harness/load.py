"""From an entry with `lm_eval` to tasks: one for each task of the library, filter and metric."""

import json
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import Field

from acts_analysis.io.metrics import of_harness
from acts_ray.grading import HARNESS
from acts_ray.grading.harness import BESIDE_JOB, FUNCTION, SCORING_KEYS, Scorer, as_score, library_tasks
from acts_ray.support.errors import InputError, at, describe, unknown
from acts_ray.support.hashing import digest
from acts_ray.support.settings import Settings, expand
from acts_ray.tasks.entry import Places, Text, task_name
from acts_ray.tasks.harness.data import data_settings, relative_data
from acts_ray.tasks.harness.files import Finder, TaskFile, is_path, user_sources
from acts_ray.tasks.harness.prompts import build, instances_of, running_library
from acts_ray.tasks.harness.refusals import check_runnable
from acts_ray.tasks.instances import revision_of, sample
from acts_ray.tasks.task import Borrowed, Instance, Task

_TRIED = 3  # documents, on which each metric is tried


class HarnessEntry(Settings):
    lm_eval: Text
    name: Text | None = None
    include_path: Text | None = None
    num_fewshot: int | None = Field(None, ge=0)
    apply_chat_template: bool = True
    filter: Text | None = None
    metric: Text | None = None
    path: Text | None = None
    revision: Text | None = None
    limit: int | None = Field(None, ge=1)


def load_harness(given: Mapping[str, Any], places: Places) -> list[Task]:
    found = [(entry, *_files(entry, places)) for entry in expand(HarnessEntry, given)]
    for entry, _, files in found:
        for file in files:
            with at("lm_eval"):
                check_runnable(file.name, file.config, templated=entry.apply_chat_template)
            if entry.num_fewshot and file.config.get("num_fewshot") == 0:
                raise InputError(f"{file.name} takes no examples: its file sets `num_fewshot: 0`", "num_fewshot")
    axes = {key for key, value in given.items() if isinstance(value, list)}
    named = ((entry, file, group) for entry, group, files in found for file in files)
    return [task for entry, file, group in named for task in _tasks(entry, file, group, axes, places)]


def user_files(given: Mapping[str, Any], job_folder: Path) -> Iterator[Path]:
    """Give the task files, modules and data that the entry reads, but for the library's own."""
    places = Places(job_folder, None)
    for entry in expand(HarnessEntry, given):
        own = entry.lm_eval if is_path(entry.lm_eval) else entry.include_path
        # An absolute path may be the cluster's.
        for file in _files(entry, places)[1] if own and places.resolve(own).exists() else ():
            yield from (path for path in file.read if not path.is_relative_to(library_tasks()))
            yield from (job_folder / path for path in user_sources(file.config, job_folder))
            yield from () if entry.path else relative_data(file, job_folder)


def _files(entry: HarnessEntry, places: Places) -> tuple[str | None, list[TaskFile]]:
    folders = [places.resolve(entry.include_path)] if entry.include_path else []
    if folders and not folders[0].is_dir():
        raise InputError(f"there is no folder {folders[0]}", "include_path")
    with at("lm_eval"):
        group, files = Finder(job_folder=places.folder, folders=folders).tasks(entry.lm_eval)
        if not files:
            raise InputError(f"{entry.lm_eval} holds no task")
    return group, files


def _tasks(entry: HarnessEntry, file: TaskFile, group: str | None, axes: Set[str], places: Places) -> Iterator[Task]:
    path = places.resolve(entry.path) if entry.path else None
    config = file.config | data_settings(file, places.folder, path=path, revision=entry.revision)
    config |= {} if entry.num_fewshot is None else {"num_fewshot": entry.num_fewshot}
    commits: dict[str, str] = {}
    with at("lm_eval"), running_library(file.name):
        built = build(config, places.folder, commits)
        instances = instances_of(built, templated=entry.apply_chat_template)
        has_several_targets = bool(built.multiple_target)
        scorer = Scorer(config, places.folder, has_several_targets=has_several_targets)
        metrics = {name: _metrics(scorer, name, instances[:_TRIED], file.name) for name in scorer.filters}

    shots = config.get("num_fewshot") or 0
    wording = {"num_fewshot": shots, "apply_chat_template": json.dumps(entry.apply_chat_template)}
    shown = {key: value for key, value in wording.items() if key in axes}
    base = (f"{entry.name}/{file.name}" if group else entry.name) if entry.name else file.name
    until = built.config.generation_kwargs["until"] or ()
    scoring = {key: config[key] for key in SCORING_KEYS if key in config}
    sources = user_sources(scoring, places.folder)
    common = Task(
        name=base,
        grader=HARNESS,
        instances=sample(instances, entry.limit),
        revision=revision_of(instances),
        commits=commits,
        notes=tuple(_overruled(built.config.generation_kwargs)),
    )
    for name in _chosen(entry.filter, list(metrics), "filter", file.name):
        usable, others = metrics[name]
        gaps = (f"its {', '.join(others)} is left out, since only a mean of scores from 0 to 1 is read",) * bool(others)
        if not usable or entry.metric in others:
            wanted = entry.metric or ", ".join(others)
            raise InputError(f"{file.name} is scored by {wanted}, which is no mean of scores from 0 to 1", "lm_eval")
        for metric in _chosen(entry.metric, usable, "metric", file.name):
            ending = f"/{name}" * (len(metrics) > 1) + f"/{metric}" * (len(usable) > 1)
            own = scoring | {"filter": name, "metric": metric, "has_several_targets": has_several_targets}
            yield replace(
                common,
                name=task_name(base + ending, shown),
                suite=group and task_name((entry.name or group) + ending, shown),
                metric=of_harness(metric),
                gaps=() if entry.metric else gaps,
                borrowed=Borrowed(
                    prompts=f"{HARNESS} {task_name(base, wording)}",
                    examples=shots,
                    stop=(until,) if isinstance(until, str) else tuple(until),
                    templated=entry.apply_chat_template,
                    scoring=json.dumps(own, default=str),
                    sources=sources,
                    version=_version(own, sources),
                ),
            )


def _chosen(given: str | None, known: Sequence[str], key: str, task: str) -> Sequence[str]:
    if given is not None and given not in known:
        raise InputError(f"{task}: {unknown(key, given, known)}", key)
    return known if given is None else [given]


def _metrics(scorer: Scorer, name: str, instances: Sequence[Instance], task: str) -> tuple[list[str], list[str]]:
    """Try a filter on right and wrong replies, and give the metrics that can be read, and the others."""
    values: dict[str, list[object]] = {}
    faults = []
    for instance, reply in ((each, reply) for each in instances for reply in (each.gold, "It is unknown.")):
        try:
            doc = json.loads(instance.doc)
            for metric, value in scorer.scores(scorer.filtered(name, reply, doc), doc).items():
                values.setdefault(metric, []).append(value)
        except Exception as error:  # it may fail on these replies alone
            faults.append(describe(error))
    if not values:
        raise InputError(f"lm-eval cannot score {task}: {faults[0] if faults else 'it has no metric':.400}")
    usable = [key for key in values if scorer.is_mean_of_gains(key) and None not in map(as_score, values[key])]
    return usable, [key for key in values if key not in usable]


def _overruled(generation: Mapping[str, Any]) -> Iterator[str]:
    if own := ", ".join(f"{key}: {value}" for key, value in generation.items() if key != "until"):
        yield f"the job's `budget` and `sampling` take the place of its {own}"


def _version(scoring: Any, sources: Mapping[str, bytes]) -> str:
    """Hash what decides a verdict. Where the files lie does not."""
    placeless = json.loads(
        json.dumps(scoring, default=str),
        object_hook=lambda each: each[FUNCTION] if FUNCTION in each and BESIDE_JOB in each else each,
    )
    texts = [source.replace(b"\r\n", b"\n").decode(errors="replace") for source in sources.values()]
    return digest(metadata.version("lm_eval"), placeless, texts)

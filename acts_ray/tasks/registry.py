"""From an entry of a job's `tasks` to the tasks that it names."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from acts_ray.grading import HARNESS
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, unknown
from acts_ray.support.settings import expand
from acts_ray.tasks.benchmarks import alpacaeval, bbh, choices, longctx, maths, mmlu_pro, proofwriter, spans
from acts_ray.tasks.entry import Places
from acts_ray.tasks.generated import deduction, distractor, dyck, logictree, modarith, sums
from acts_ray.tasks.generated.generator import GeneratedEntry
from acts_ray.tasks.harness.load import load_harness
from acts_ray.tasks.labels import with_labels
from acts_ray.tasks.task import Task, TaskInfo
from acts_ray.tasks.user.function import load_function
from acts_ray.tasks.user.table import load_table

_BENCHMARKS = (maths, choices, mmlu_pro, bbh, proofwriter, spans, longctx, alpacaeval)
_GENERATORS = (dyck, logictree, modarith, deduction, distractor, sums)
_OF_OWN_TASKS = {"input", "target", "grader", "hub", HARNESS}
BUILTINS = {builtin.info.name: builtin for module in _BENCHMARKS + _GENERATORS for builtin in module.BUILTINS}


def catalogue() -> list[TaskInfo]:
    return [builtin.info for builtin in BUILTINS.values()]


def load_tasks(entry: Mapping[str, Any], *, folder: Path, data_dir: Path | None) -> list[Task]:
    """Every task of one entry. Its paths are relative to `folder`; benchmarks come from `data_dir`, or the Hub."""
    if not isinstance(entry, Mapping) or not entry.keys() & {"name", HARNESS}:
        raise InputError(f"a task is a mapping with a `name` or `{HARNESS}`, got {entry!r:.80}")
    tasks = load_harness(entry, Places(folder, None)) if HARNESS in entry else _named(entry, folder, data_dir)
    for name, count in Counter(task.name for task in tasks).items():
        if count > 1:
            axes = [key for key in ("limit", "path", "pool", "grader", "revision") if isinstance(entry.get(key), list)]
            cause = f"the entry gives {count} tasks named {name}, whose results could not be told apart"
            raise InputError(f"{cause}; give one value here" if axes else cause, *axes[:1])
    return list(map(with_labels, tasks))


def _named(entry: Mapping[str, Any], folder: Path, data_dir: Path | None) -> list[Task]:
    names = entry["name"] if isinstance(entry["name"], list) else [entry["name"]]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"should be a task's name or a list of names, got {entry['name']!r:.80}", "name")
    if entry.get("revision") and entry.get("path") and not any(map(plugins.is_plugin, names)):
        raise InputError("is for a data set on the Hub, and `path` names a local one", "revision")
    tasks = []
    for name in dict.fromkeys(names):
        places = Places(folder, data_dir)
        tasks += [_with_commits(task, entry, places) for task in _load(name, {**entry, "name": name}, places)]
    return tasks


def generated_entries(entry: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], int]]:
    """Give an entry for each generated task of this one, with its number of instances, and generate nothing."""
    names = entry["name"] if isinstance(entry.get("name"), list) else [entry.get("name")]
    for name, builtin in BUILTINS.items():
        if name in names and issubclass(builtin.schema, GeneratedEntry) and not entry.keys() & {*_OF_OWN_TASKS, "path"}:
            for settings in expand(builtin.schema, {**entry, "name": name}):
                yield settings.model_dump(exclude_unset=True), settings.count


def _with_commits(task: Task, entry: Mapping[str, Any], places: Places) -> Task:
    if entry.get("revision") and places.data_dir and not places.commits and not plugins.is_plugin(task.name):
        gap = f"it is read from --data-dir, so nothing shows that it is revision {entry['revision']}"
        task = replace(task, gaps=(*task.gaps, gap))
    return replace(task, commits=places.commits)


def _load(name: str, entry: Mapping[str, Any], places: Places) -> list[Task]:
    builtin, has_source = BUILTINS.get(name), "path" in entry or "hub" in entry
    # A task with data and a grader of its own keeps its name when a new built-in one takes it.
    if builtin and not (has_source and "grader" in entry):
        if key := min(entry.keys() & _OF_OWN_TASKS, default=None):
            raise InputError(f"{name} is built in and takes no `{key}`; your own task needs `grader` and `path`", key)
        return [task for settings in expand(builtin.schema, entry) for task in builtin.load(settings, places)]
    if plugins.is_plugin(name):
        return load_function(name, entry, places)
    if has_source:
        return load_table(entry, places)
    hint = " (a task of your own needs `path` or `hub`)" if entry.keys() & {"input", "target", "grader"} else ""
    raise InputError(unknown("task", name, BUILTINS) + hint, "name")

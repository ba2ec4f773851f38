"""Finds and reads task files, and imports nothing that they name."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from acts_ray.grading.harness import BESIDE_JOB, FUNCTION, IN_LIBRARY, library, library_tasks
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, describe, unknown

_OF_GROUP = ("group", "group_alias", "task", "aggregate_metric_list", "metadata")  # its other keys are its tasks'
_MOST_NESTED = 20


@dataclass(frozen=True, kw_only=True)
class TaskFile:
    """A task's or a group's settings, with those of the files that it includes."""

    config: dict[str, Any]
    folder: Path
    read: tuple[Path, ...] = ()  # the files that they came from

    @property
    def name(self) -> str:
        return str(self.config.get("group" if self.is_group else "task"))

    @property
    def is_group(self) -> bool:
        return "group" in self.config and "class" not in self.config


@dataclass(frozen=True, kw_only=True)
class Finder:
    """Looks a name up in the user's folders, and then in the library's."""

    job_folder: Path
    folders: list[Path] = field(default_factory=list)

    def tasks(self, given: str) -> tuple[str | None, list[TaskFile]]:
        """Give the tasks of a name or a path, and the name of their group or tag if they have one."""
        if not is_path(given):
            found = list(self._members(given, {}, TaskFile(config={}, folder=self.job_folder), 0))
            return (None if [each.name for each in found] == [given] else given), found
        file = self._read(self.job_folder / Path(given).expanduser(), 0)
        if not file.is_group:
            if not isinstance(file.config.get("task"), str):
                raise InputError(f"{given} has no `task` and no `group`; name the file that includes it")
            return None, [file]
        return file.name, list(replace(self, folders=[*self.folders, file.folder])._of_group(file, {}, 0))

    def _members(self, item: Any, overrides: Mapping[str, Any], parent: TaskFile, depth: int) -> Iterator[TaskFile]:
        if depth > _MOST_NESTED:
            raise InputError(f"the group {parent.name} holds itself")
        inline = item if isinstance(item, dict) else {}
        name = inline.get("group", inline.get("task")) if inline else item
        if not isinstance(name, str):
            raise InputError(f"the group {parent.name} should list names of tasks, got {item!r:.80}")
        entry = self._entry(name)
        if entry is None and not inline:
            names = [each for folder in (*self.folders, None) for each in self._index(folder)]
            message = unknown("task of lm-eval", name, names).partition("; choose from")[0]
            raise InputError(f"{message} (`lm_eval ls tasks` lists them; your own need `include_path`)")
        if entry is None:
            file = replace(parent, config={**overrides, **inline})
            yield from self._of_group(file, {}, depth) if file.is_group else [file]
            return
        overrides = {**overrides, **{key: value for key, value in inline.items() if key not in ("task", "group")}}
        if entry.yaml_path is None:  # a tag
            for each in sorted(entry.tags):
                yield from self._members(each, overrides, parent, depth + 1)
            return
        file = self._read(entry.yaml_path, 0)
        file = replace(file, read=(*parent.read, *file.read))
        if file.is_group:
            yield from self._of_group(file, overrides, depth)
        else:
            yield replace(file, config={**file.config, **overrides})

    def _of_group(self, group: TaskFile, overrides: Mapping[str, Any], depth: int) -> Iterator[TaskFile]:
        own = {key: value for key, value in group.config.items() if key not in _OF_GROUP}
        members = group.config.get("task") or []
        for item in members if isinstance(members, list) else [members]:
            yield from self._members(item, {**own, **overrides}, group, depth + 1)

    def _entry(self, name: str) -> Any:
        indices = map(self._index, (*self.folders, None))
        return next((index[name] for index in indices if name in index), None)

    def _index(self, folder: Path | None) -> Mapping[str, Any]:
        return _library_index() if folder is None else _index(folder)

    def _read(self, path: Path, depth: int) -> TaskFile:
        library()
        import yaml

        path = path.resolve()
        if depth > _MOST_NESTED:
            raise InputError(f"{path} includes itself")

        class Loader(yaml.SafeLoader): ...

        Loader.add_constructor(FUNCTION, lambda _, node: {FUNCTION: node.value, **self._place(path.parent)})
        try:
            own = yaml.load(path.read_bytes(), Loader)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {describe(error):.300}") from None
        if not isinstance(own, dict):
            raise InputError(f"{path} should be a mapping of a task's settings")
        names = own.pop("include", [])
        bases = [self._read(path.parent / str(each), depth + 1) for each in (names if type(names) is list else [names])]
        config = {key: value for each in (*(base.config for base in bases), own) for key, value in each.items()}
        return TaskFile(config=config, folder=path.parent, read=(path, *(each for base in bases for each in base.read)))

    def _place(self, folder: Path) -> dict[str, str]:
        """Name a folder so that another machine can find it."""
        if folder.is_relative_to(library_tasks()):
            return {IN_LIBRARY: folder.relative_to(library_tasks()).as_posix()}
        return {BESIDE_JOB: Path(os.path.relpath(folder, self.job_folder.resolve())).as_posix()}


def is_path(given: str) -> bool:
    return given.endswith((".yaml", ".yml")) or "/" in given


def user_sources(config: Any, job_folder: Path) -> dict[str, bytes]:
    """Read the user's modules that these settings name, by their path from the job's folder."""
    if isinstance(config, dict) and FUNCTION in config:
        if BESIDE_JOB not in config:
            return {}
        module, folder = config[FUNCTION].rpartition(".")[0], config[BESIDE_JOB]
        found = plugins.sources(f"{module}:", job_folder.resolve() / folder)
        return {os.path.normpath(f"{folder}/{path}"): source for path, source in found.items()}
    parts = config.values() if isinstance(config, dict) else config if isinstance(config, list) else ()
    return {path: source for part in parts for path, source in user_sources(part, job_folder).items()}


@cache
def _library_index() -> Mapping[str, Any]:
    """It takes seconds, since the library has thousands of files."""
    return _index(library_tasks())


def _index(folder: Path) -> Mapping[str, Any]:
    library()
    from lm_eval.tasks import TaskManager

    return dict(TaskManager(include_path=folder, include_defaults=False).task_index)

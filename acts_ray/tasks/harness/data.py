"""Where a task's data comes from: the Hub, the files that the task names, or the entry's own `path`."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acts_ray.support.errors import InputError
from acts_ray.tasks.harness.files import TaskFile

_BUILDERS = {".json": "json", ".jsonl": "json", ".csv": "csv", ".parquet": "parquet"}


def data_settings(file: TaskFile, job_folder: Path, *, path: Path | None, revision: str | None) -> dict[str, Any]:
    """Give the settings that say where the data is, with every local path made absolute."""
    config = file.config
    if path and config.get("custom_dataset"):
        raise InputError(f"{file.name} loads its data with a function of its own", "path")
    if path:
        return _of_path(config, path)
    folders = (job_folder, file.folder, Path.cwd())
    arguments = dict(config.get("dataset_kwargs") or {})
    arguments |= {key: _found(arguments[key], folders) for key in ("data_files", "data_dir") if key in arguments}
    source = config.get("dataset_path")
    if source not in _BUILDERS.values():  # as a name of a format, it must not be taken for a folder
        source = _found(source, folders)
    if revision and (source in _BUILDERS.values() or not source or Path(source).is_absolute()):
        raise InputError(f"is for a data set on the Hub, and {file.name} reads none", "revision")
    return {"dataset_path": source, "dataset_kwargs": arguments | ({"revision": revision} if revision else {})}


def relative_data(file: TaskFile, job_folder: Path) -> Iterator[Path]:
    """Give the local data that a task names by a relative path, which has to go with it to a cluster."""
    arguments = file.config.get("dataset_kwargs") or {}
    given = [file.config.get("dataset_path"), arguments.get("data_files"), arguments.get("data_dir")]
    for text in (text for text in _texts(given) if not text.startswith(("/", "~")) and text not in _BUILDERS.values()):
        if (found := _found(text, (job_folder, file.folder))) != text:
            yield from map(Path, _matches(Path(found)))


def _of_path(config: dict[str, Any], path: Path) -> dict[str, Any]:
    if path.is_dir():  # only a copy of the whole repository says which files each of its configurations has
        name = config.get("dataset_name") if (path / "README.md").is_file() else None
        return {"dataset_path": str(path.resolve()), "dataset_name": name, "dataset_kwargs": {}}
    if not path.is_file():
        raise InputError(f"there is no file {path}", "path")
    if path.suffix.lower() not in _BUILDERS:
        raise InputError(f"should be a folder, or a file that ends in {', '.join(_BUILDERS)}", "path")
    split = config.get("test_split") or config.get("validation_split")
    files = {"data_files": {split: str(path.resolve())}}
    return {"dataset_path": _BUILDERS[path.suffix.lower()], "dataset_name": None, "dataset_kwargs": files}


def _found(given: Any, folders: tuple[Path, ...]) -> Any:
    if isinstance(given, dict):
        return {key: _found(value, folders) for key, value in given.items()}
    if isinstance(given, list):
        return [_found(each, folders) for each in given]
    if not isinstance(given, str) or not given:
        return given
    paths = (folder.resolve() / Path(given).expanduser() for folder in folders)
    return next((str(path) for path in paths if _matches(path)), given)


def _matches(pattern: Path) -> list[str]:
    return [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)


def _texts(given: Any) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif isinstance(given, dict | list):
        for each in given.values() if isinstance(given, dict) else given:
            yield from _texts(each)

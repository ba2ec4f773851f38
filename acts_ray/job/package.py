"""Lays out a working directory from which a cluster can run a job: our code, the job file, and what that names."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from acts_ray.grading import HARNESS
from acts_ray.job.datasets import job_settings, task_entry
from acts_ray.job.model_entries import typed_entries
from acts_ray.job.origins import in_store
from acts_ray.job.patterns import has_wildcard
from acts_ray.job.schema import JobFile
from acts_ray.job.source import Source, read, shipped_jobs
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import check
from acts_ray.tasks.entry import PATH_KEYS, Places
from acts_ray.tasks.harness.files import is_path
from acts_ray.tasks.harness.load import user_files
from acts_ray.tasks.registry import BUILTINS

MAX_BYTES = 90_000_000  # Ray's job server takes 100 MiB in one request, uncompressed


def pack_code(into: Path) -> None:
    for package in ("acts_ray", "acts_analysis"):
        spec = find_spec(package)
        assert spec and spec.origin
        shutil.copytree(Path(spec.origin).parent, into / package, ignore=shutil.ignore_patterns("__pycache__"))
    # So that the manifest names this version, and `doctor` knows what it requires.
    with suppress(metadata.PackageNotFoundError):
        ours = metadata.distribution("acts-ray")
        (info := into / f"acts_ray-{ours.version}.dist-info").mkdir()
        (info / "METADATA").write_text(ours.read_text("METADATA") or "", encoding="utf-8")


def pack_job(
    job: str, into: Path, *, data_dir: Path | None, overrides: Mapping[str, Any], include: Sequence[Path] = ()
) -> list[str]:
    """Pack the job, and return the arguments that name the job there. Files keep their relative places."""
    source = read(job)
    for key, value in overrides.items():
        source.set(key, value)
    with source.errors():
        checked = check(JobFile, source.data)
        _refuse_model_folders(source, checked)
        _refuse_secrets(checked)
        typed = dict(_typed_paths(source, checked))
        code = list(_code(source, checked))
    for path in include:
        if not path.exists():
            raise InputError(f"--include: there is no {path}")
    if data_dir and not data_dir.is_dir() and not data_dir.is_absolute():
        raise InputError(f"--data-dir: {data_dir} is not a folder")
    benchmarks = [data_dir / name for name in _benchmark_folders(checked)] if data_dir else []
    file = Path(job) if Path(job).is_file() else shipped_jobs()[job]
    home = source.folder / file.name
    # Of a folder of task files, `code` has just those that are read.
    data = (path for (place, _), paths in typed.items() if not place.endswith(".include_path") for path in paths)
    wanted = [*code, *map(_absolute, [*include, *benchmarks]), *data]
    files = {home: file} | {each: each for path in wanted for each in _files(path)}
    _check_size(files)

    local_data = [_absolute(data_dir)] if data_dir and data_dir.is_dir() else []
    root = Path(os.path.commonpath([source.folder, *local_data, *(path.parent for path in files)]))

    def there(path: Path) -> Path:
        return "job" / path.relative_to(root)

    for path, content in files.items():
        (into / there(path)).parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(content, into / there(path))
        except OSError as error:
            raise InputError(f"cannot pack {content}: {error.strerror}") from None
    changes = dict(overrides)
    for (place, given), paths in typed.items():
        # Paths that the job spells relative to itself hold as they are.
        moved = [os.path.relpath(path, source.folder) if path.exists() else str(path) for path in paths]
        if any(path.exists() and text.startswith(("/", "~")) for text, path in zip(given, paths, strict=True)):
            changes.pop(place, None)  # it must come after any change to a key above it
            changes[place] = moved if len(moved) > 1 else moved[0]
    arguments = [str(there(home)), *(f"--set={key}={json.dumps(v, ensure_ascii=False)}" for key, v in changes.items())]
    for folder in local_data:
        (into / there(folder)).mkdir(parents=True, exist_ok=True)
    return [*arguments, f"--data-dir={there(local_data[0]) if local_data else data_dir}"] if data_dir else arguments


def _refuse_model_folders(source: Source, job: JobFile) -> None:
    """Any other path or pattern is left for the head to look up."""
    for place, entry in () if job.pools else typed_entries(job.models):
        for key, given, what in (
            ("id", None if entry.is_served else entry.id, "weights"),
            ("tokenizer", entry.tokenizer, "tokenizers"),
        ):
            is_relative = given and given != "sim" and not given.startswith(("/", "~")) and not in_store(given)
            if given and is_relative and (has_wildcard(given) or (source.folder / given).is_dir()):
                choices = "a Hub id, an s3:// or gs:// folder, or an absolute path that every node has"
                raise InputError(f"{what} are not packed; give {choices}", *place, key)


def _refuse_secrets(job: JobFile) -> None:
    """The cluster would refuse these too, but only once the job file and `--set` were on its dashboard."""
    if job.pools:
        return
    for place, model in typed_entries(job.models):
        if "hf_token" in model.options:
            raise InputError(
                "a job's settings are not secret; set HF_TOKEN on the nodes", *place, "options", "hf_token"
            )
    for place, entry in job.tasks.entries():
        with at(*place):
            job_settings(entry)


def _typed_paths(source: Source, job: JobFile) -> Iterator[tuple[tuple[str, tuple[str, ...]], list[Path]]]:
    """For each key that names data, give its dotted place, what it says, and the paths that this stands for."""
    places = Places(source.folder, None)
    for place, entry in (job.pools or job.tasks).entries():
        for key in (*PATH_KEYS, HARNESS, "include_path"):
            given = _texts(entry.get(key))
            if key == HARNESS and not all(map(is_path, given)):
                continue
            paths = [_absolute(places.resolve(text)) for text in given]
            for text, path in zip(given, paths, strict=True):
                if not path.exists() and not text.startswith("/"):  # an absolute path may be the cluster's
                    raise InputError(f"there is no file {path}", *place, key)
            yield (".".join(map(str, (*place, key))), tuple(given)), paths


def _code(source: Source, job: JobFile) -> Iterator[Path]:
    """The user's modules are read and not imported, since they may need what only the cluster has."""
    for section in (job.methods, job.pools or job.tasks):
        for place, entry in section.entries():
            names = _texts(entry.get("name")) + _texts(entry.get("grader")) + _each_names(entry.get("each"))
            for name in filter(plugins.is_plugin, names):
                with at(*place):
                    yield from (source.folder / path for path in plugins.sources(name, source.folder))
            if HARNESS in entry:
                with at(*place):
                    yield from map(_absolute, user_files(task_entry(entry, None), source.folder))


def _each_names(given: object) -> list[str]:
    items = given if isinstance(given, list) else [given]
    return [name for item in items for name in _texts(item.get("name") if isinstance(item, dict) else item)]


def _benchmark_folders(job: JobFile) -> set[str]:
    names = (name for _, entry in (job.pools or job.tasks).entries() for name in _texts(entry.get("name")))
    return {folder for name in names if name in BUILTINS for folder in BUILTINS[name].folders}


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path, followlinks=True):
        # A .gitignore that came along would make Ray leave files out.
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(folder, name) for name in names if not name.startswith(".") and Path(folder, name).is_file())


def _check_size(files: Mapping[Path, Path]) -> None:
    sizes = {file: file.stat().st_size for file in files.values()}
    if (total := sum(sizes.values())) > MAX_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"the job's files have {total / 1e6:,.0f} MB ({largest} has {sizes[largest] / 1e6:,.0f}), and the limit "
            f"is {MAX_BYTES / 1e6:.0f}; read the data from the Hub, or from an absolute path that only the head has"
        )


def _absolute(path: Path) -> Path:
    """Links are not followed, since the job uses their names."""
    return Path(os.path.abspath(path))


def _texts(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]

"""Finds the files of a model or a tokenizer, on the Hub or in a folder, and gives them a revision."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from acts_analysis.io.locations import Location, ObjectPath, locate
from acts_analysis.support.errors import AnalysisError
from acts_ray.engines.download_cache import cache_folder
from acts_ray.engines.spec import Origin, StoredFile
from acts_ray.job.model_files import SETTINGS, TOKENIZER, matching
from acts_ray.support.errors import ActsError, InputError, describe
from acts_ray.support.hashing import digest


def in_store(given: str) -> ObjectPath | None:
    """A URI that is refused is not repeated, since it may hold a key."""
    if "://" in given and not given.lower().startswith(("s3://", "gs://")):
        raise InputError("should be a Hub id such as Qwen/Qwen3-8B, a folder, or start with s3:// or gs://")
    try:
        found = locate(given)
    except AnalysisError as error:
        raise InputError(str(error)) from None
    return found if isinstance(found, ObjectPath) else None


def find_folder(given: str, home: Path) -> Location | None:
    """Give the folder that this names, or None if it can only be a Hub id."""
    if stored := in_store(given):
        with reading(stored):
            if not stored.is_dir():
                raise InputError(f"there is no folder {stored}")
        return stored
    path = home / os.path.expanduser(given)
    return path.resolve() if os.path.isdir(path) else None


@contextmanager
def reading(folder: Location) -> Iterator[None]:
    """A store that is down, or that refuses this machine, is not the job's fault."""
    try:
        yield
    except OSError as error:
        kind = InputError if isinstance(folder, Path) else ActsError
        raise kind(f"cannot read {folder}: {describe(error):.400}") from None


def hub_origin(given: str, revision: str | None, home: Path, *, kind: str, file: str) -> Origin:
    """Pin the revision now, so that every replica loads the same files. `file` is one that any such `kind` has."""
    from huggingface_hub import errors, hf_hub_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", given):
        path = home / os.path.expanduser(given)
        raise InputError(f"unknown {kind} {given!r}: there is no folder {path}, and it is not a Hub id")
    try:
        return Origin(id=given, revision=Path(hf_hub_download(given, file, revision=revision)).parent.name)
    except errors.GatedRepoError:
        cause = "it is gated; accept its terms on the Hub, then set HF_TOKEN"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {revision!r}"
    except errors.LocalEntryNotFoundError:
        cause = "it is not a folder here, it is not in the local cache, and the Hub did not serve it"
    except (OSError, ValueError, errors.EntryNotFoundError):
        cause = f"it is neither a folder here nor a {kind} on the Hub; if it is private, set HF_TOKEN"
    raise InputError(f"cannot find {kind} {given!r}: {cause}")


def folder_origin(folder: Location, sizes: Mapping[str, int], weights: Collection[str] = ()) -> Origin:
    """In a store, note each file that a replica needs as it is now. Optimizer states are not among them."""
    if isinstance(folder, Path):
        return Origin(id=str(folder))
    names = sorted({*matching(sizes, (*SETTINGS, *TOKENIZER)), *weights})
    with ThreadPoolExecutor(8) as pool:
        tags = list(pool.map(lambda name: (folder / name).content_tag(), names))
    files = (
        StoredFile(name=name, size=sizes[name], tag=tag, is_weights=name in weights)
        for name, tag in zip(names, tags, strict=True)
    )
    return Origin(id=str(folder), files=tuple(files))


def folder_revision(origin: Origin, names: Collection[str]) -> str:
    """Hash these files by content, so that a moved folder resumes its run and retrained weights do not."""
    if origin.files:
        return digest([(file.name, file.size, file.tag) for file in origin.files if file.name in names])
    return digest([(name, _hash_file(Path(origin.id, name))) for name in sorted(names)])


def _hash_file(file: Path) -> str:
    """Weights take seconds a gigabyte to read, so the hashes of large files are remembered."""
    stat, cache = file.stat(), cache_folder()
    note = cache / digest(str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if note.is_file() and len(known := note.read_text()) == 64:
        return known
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > 50_000_000:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            note.write_text(found)
    return found

"""Copies a model's files from an object store into the cache: once, and only as planning found them."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from acts_analysis.io.locations import ObjectPath, locate
from acts_ray.engines import download_cache
from acts_ray.engines.spec import Origin, StoredFile
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.hashing import digest

RANGE_BYTES = 16 * 2**20
RANGES_AT_ONCE = 8


@contextmanager
def downloaded(origin: Origin, *, weights: bool) -> Iterator[Path]:
    """Give a folder that holds the files throughout the block. Without `weights`, only the small ones are fetched."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(download_cache.in_use(digest(origin.files)))
            for file in origin.files:
                if (weights or not file.is_weights) and not _is_whole(folder, file):
                    with download_cache.locked(folder / f".{file.name}.lock"):
                        if not _is_whole(folder, file):  # another replica may have fetched it meanwhile
                            _fetch(_object(origin, file), file, folder)
        except OSError as error:
            raise ActsError(
                f"cannot download {origin.id} into {download_cache.cache_folder()}: {describe(error):.400}"
            ) from None
        yield folder


def is_cached(origin: Origin) -> bool:
    return all(_is_whole(download_cache.entry_folder(digest(origin.files)), file) for file in origin.files)


def check_unchanged(origin: Origin) -> None:
    """Raise unless this machine may read each file, and finds it as it was planned."""
    for file in origin.files:
        _check_tag(_object(origin, file), file)


def _object(origin: Origin, file: StoredFile) -> ObjectPath:
    folder = locate(origin.id)
    assert isinstance(folder, ObjectPath)
    return folder / file.name


def _is_whole(folder: Path, file: StoredFile) -> bool:
    path = folder / file.name
    return path.is_file() and path.stat().st_size == file.size


def _fetch(source: ObjectPath, file: StoredFile, folder: Path) -> None:
    """Bytes are kept only once the object is known not to have changed under them, so a later try can go on."""
    _check_tag(source, file)
    partial, stride = folder / f".{file.name}.partial", RANGE_BYTES * RANGES_AT_ONCE
    with partial.open("ab") as target, source.open_ranges() as remote, ThreadPoolExecutor(RANGES_AT_ONCE) as pool:
        kept = max(0, min(target.tell(), file.size) - 1) // stride * stride  # a crash may have spoilt the last stride
        target.truncate(kept)
        download_cache.make_room(file.size - kept)
        for start in range(kept, file.size, stride):
            offsets = range(start, min(start + stride, file.size), RANGE_BYTES)
            ranges = list(pool.map(lambda at: remote.read_at(min(RANGE_BYTES, file.size - at), at), offsets))
            _check_tag(source, file)
            if sum(map(len, ranges)) != min(stride, file.size - start):
                raise OSError(f"the store sent only a part of {file.name}")
            target.writelines(ranges)
            target.flush()
            os.fsync(target.fileno())
    partial.replace(folder / file.name)


def _check_tag(source: ObjectPath, file: StoredFile) -> None:
    try:
        change = None if source.content_tag() == file.tag else "has changed"
    except FileNotFoundError:
        change = "was deleted"
    if change:
        raise ActsError(f"{source} {change} since the job was planned; run the job again to take what is there now")

"""Finds the checkpoints that a pattern such as `/ckpt/step-*` stands for. None is left out unless the job says so."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from acts_analysis.io.locations import Location
from acts_analysis.support.labels import by_numbers
from acts_ray.job import model_files, origins
from acts_ray.support.errors import InputError

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_PACKED = re.compile(r"\.(safetensors|bin|pt|pth|ckpt|gguf|nemo|tar|tgz|zip|tar\.\w+)$")  # a file that may be a model
_MOST_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Match:
    id: str  # spelt as the pattern is
    name: str  # its path from the first wildcard to the last
    matched: Location  # what the last wildcard matched
    folder: Location  # that, with the rest of the pattern


def has_wildcard(given: str) -> bool:
    return bool(_WILDCARD.search(given))


def find_matches(
    pattern: str, home: Path, *, last: int | None, exclude: Sequence[str], whole: bool
) -> tuple[list[Match], list[str]] | None:
    """Give the matches in natural order, and warnings; or None if this is no pattern, whatever its characters.

    With `whole`, each match must be a whole model.
    """
    if not has_wildcard(pattern):
        return None
    if "**" in pattern:
        raise InputError("`**` is not supported; write one `*` for each level of folders")
    start, spelt, parts = _start(pattern, home)
    with origins.reading(start):
        while parts and (not has_wildcard(parts[0]) or (start / parts[0]).is_dir()):  # a name may hold brackets
            start, spelt, parts = start / parts[0], f"{spelt}{parts[0]}/", parts[1:]
        if not parts:
            return None
        found = sorted(_matches(start, spelt, parts), key=lambda match: by_numbers(match.name))
        wanted = [match for match in found if not any(_is_excluded(match, each) for each in exclude)]
        files = [match for match in wanted if match.matched.is_file() and not _is_packed(match, found)]
        matches = _without_links([match for match in wanted if match not in files])
        matches = _newest(matches, last) if last else matches
        if not matches:
            cause = "`exclude` leaves no folder" if len(wanted) < len(found) else "no folder matches it"
            raise InputError(f"{pattern} names no model: {cause} in {start}")
        for match in matches:
            _check(match, whole)
    more = f" and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
    named = ", ".join(match.name for match in files[:_MOST_NAMED])
    return matches, [f"{pattern} also matches files, which are not models: {named}{more}"] if files else []


def _start(pattern: str, home: Path) -> tuple[Location, str, list[str]]:
    """Give the folder that the pattern starts from, how it spells that, and its parts below."""
    if stored := origins.in_store(pattern):
        bucket, *parts = stored.key.split("/")
        root = type(stored)(stored.scheme, bucket)
        return root, f"{root}/", parts
    path = Path(os.path.expanduser(pattern))
    return (Path(path.anchor), path.anchor, list(path.parts[1:])) if path.anchor else (home, "", list(path.parts))


def _matches(start: Location, spelt: str, parts: Sequence[str]) -> Iterator[Match]:
    """The parts after the last wildcard need not exist, so that a checkpoint that lacks them is noticed."""
    count = max(index for index, part in enumerate(parts) if has_wildcard(part)) + 1
    level: list[tuple[Location, tuple[str, ...]]] = [(start, ())]
    for part in parts[:count]:
        level = [(path, (*names, path.name)) for folder, names in level for path in _children(folder, part)]
    for path, names in level:
        folder = path
        for part in parts[count:]:
            folder = folder / part
        yield Match(id=spelt + "/".join([*names, *parts[count:]]), name="/".join(names), matched=path, folder=folder)


def _children(folder: Location, part: str) -> list[Location]:
    if not folder.is_dir():
        return []
    # `Path.glob` would pass over a folder that may not be read.
    inside: Sequence[Location] = list(folder.iterdir()) if isinstance(folder, Path) else folder.glob("*")
    shown = [path for path in inside if part.startswith(".") or not path.name.startswith(".")]
    return [path for path in shown if path.name == part or fnmatchcase(path.name, part)]


def _is_excluded(match: Match, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in (match.name, match.matched.name))


def _is_packed(file: Match, found: Sequence[Match]) -> bool:
    """Say whether a file may be a checkpoint of its own, and not the archive or the state of one that has a folder."""
    stem = _PACKED.sub("", file.name)
    owners = (each for each in found if re.match(rf"{re.escape(each.name)}([._-]|$)", stem))
    return stem != file.name and not any(each.matched.is_dir() for each in owners)


def _without_links(matches: list[Match]) -> list[Match]:
    """A link such as `latest` adds nothing if its folder is among the matches."""
    by_folder: dict[Location, Match] = {}
    for match in sorted(matches, key=lambda match: isinstance(match.matched, Path) and match.matched.is_symlink()):
        by_folder.setdefault(match.folder.resolve(), match)
    return [match for match in matches if by_folder[match.folder.resolve()] is match]


def _newest(matches: list[Match], count: int) -> list[Match]:
    """A `step-best` would sort last for ever, and hide every new checkpoint."""
    by_start = {re.sub(r"\d.*", "#", match.name): match.name for match in matches}
    if len(by_start) > 1:
        first, second, *_ = by_start.values()
        raise InputError(
            f"`last` cannot tell whether {first} or {second} is the later; narrow the pattern, as with `step-[0-9]*`, "
            "or add one to `exclude`"
        )
    return matches[-count:]


def _check(match: Match, whole: bool) -> None:
    try:
        if match.matched.is_file():
            raise InputError(f"{match.matched} is a file, and a model is a folder in transformers' format")
        if not match.folder.is_dir():
            raise InputError(f"there is no folder {match.folder}")
        if whole:
            model_files.weight_files(match.folder, model_files.file_sizes(match.folder))
    except InputError as error:
        raise InputError(f"{error}. To run without it, add {match.name!r} to `exclude`") from None

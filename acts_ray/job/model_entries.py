"""Reads the `models` section: multiplies out its lists and patterns, and gives each model a name of its own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from acts_ray.job.origins import in_store
from acts_ray.job.patterns import find_matches
from acts_ray.job.schema import ModelEntry, ProfileEntry
from acts_ray.job.section import Place, Section
from acts_ray.job.server_entries import check_entry
from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import digest
from acts_ray.support.settings import expand


@dataclass(frozen=True, kw_only=True)
class Listed:
    """One model of a job, before any of its files is read."""

    place: Place
    entry: ModelEntry
    pattern: str | None = None  # that matched it
    warnings: tuple[str, ...] = ()


def typed_entries(section: Section[ModelEntry]) -> Iterator[tuple[Place, ModelEntry]]:
    """Check the entries without looking at any folder. A pattern stays one entry."""
    for place, given in section.entries():
        with at(*place):
            entries = expand(ModelEntry, given)
        for entry in entries:
            with at(*place):
                check_entry(entry)
            for key, value in {"id": None if entry.is_served else entry.id, "tokenizer": entry.tokenizer}.items():
                with at(*place, key):
                    in_store(value or "")
            yield place, entry


def read_entries(section: Section[ModelEntry], home: Path) -> list[Listed]:
    """Give each model once. Paths are relative to `home`."""
    found: dict[str, Listed] = {}
    for place, entry in typed_entries(section):
        with at(*place):
            found |= {repr(each.entry): each for each in _matches(place, entry, home)}
    everyone = [each.entry for each in found.values()]
    named = [
        replace(each, entry=each.entry.model_copy(update={"name": _name(each.entry, everyone)}))
        for each in found.values()
    ]
    counts = Counter(each.entry.name for each in named)
    for each in named:
        if counts[each.entry.name] > 1:
            raise InputError(f"two models are called {each.entry.name!r}; give each a `name`", *each.place)
    return named


def _matches(place: Place, entry: ModelEntry, home: Path) -> Iterator[Listed]:
    if entry.is_served:  # its id is a name, whatever characters it has
        yield Listed(place=place, entry=entry)
        return
    exclude = [entry.exclude] if isinstance(entry.exclude, str) else entry.exclude
    with at("id"):
        found = find_matches(entry.id, home, last=entry.last, exclude=exclude, whole=entry.engine != "sim")
    if found is None:
        if entry.last or exclude:
            raise InputError("has no effect unless `id` is a pattern", "last" if entry.last else "exclude")
        yield Listed(place=place, entry=entry)
        return
    matches, warnings = found
    for match in matches:
        # A name that stays lets the gate pair tonight's checkpoint with last night's.
        name = match.name if not entry.name else entry.name if entry.last == 1 else f"{entry.name}/{match.name}"
        own = entry.model_copy(update={"id": match.id, "name": name, "last": None, "exclude": []})
        yield Listed(place=place, entry=own, pattern=entry.id, warnings=tuple(warnings))


def _name(entry: ModelEntry, everyone: list[ModelEntry]) -> str:
    """Entries that would share a name are told apart by the settings in which they differ."""
    name = entry.name or entry.id
    twins = [other for other in everyone if (other.name or other.id) == name]
    keys = ("id", "revision", "tokenizer", "tokenizer_revision", "engine", "dtype", "profile")
    differing = [key for key in keys if any(getattr(other, key) != getattr(entry, key) for other in twins)]
    values = {key: getattr(entry, key) for key in differing}
    if isinstance(values.get("profile"), ProfileEntry):
        values["profile"] = digest(values["profile"].model_dump(exclude_unset=True))[:6]
    shown = ", ".join(f"{key}={value}" for key, value in values.items())
    return f"{name} ({shown})" if shown else name

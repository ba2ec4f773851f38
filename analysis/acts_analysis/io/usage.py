"""What a run has cost, and how it is going.

A driver rewrites the file `.progress` as it works. When it ends, it moves the usage into the manifest.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from acts_analysis.io.errors import using
from acts_analysis.io.locations import Location
from acts_analysis.support.stage import Stage

PROGRESS = ".progress"


@dataclass(kw_only=True)
class ModelUsage:
    """A replica counts from the start of its process to its release. Each total includes its `loading_` part."""

    name: str
    gpu_hours: float = 0.0
    loading_gpu_hours: float = 0.0
    replica_hours: float = 0.0
    loading_replica_hours: float = 0.0
    loads: int = 0
    decoded_tokens: int = 0
    wasted_tokens: int = 0  # they were decoded, and lost before they were stored
    spend: float | None = None  # on its server, if it has a price


@dataclass(kw_only=True)
class Usage:
    hours: float = 0.0  # on the clock, over all the times that it was started
    partial: bool = False  # the run also holds work that was not measured
    models: dict[str, ModelUsage] = field(default_factory=dict)  # by identity, those of earlier settings too

    def total(self, key: str) -> Any:
        return sum(getattr(model, key) for model in self.models.values())

    @property
    def spend(self) -> float | None:
        priced = [model.spend for model in self.models.values() if model.spend is not None]
        return sum(priced) if priced else None

    def describe(self) -> dict[str, Any]:
        totals = {key: self.total(key) for key in ("gpu_hours", "loading_gpu_hours", "wasted_tokens")}
        return totals | _USAGE.dump_python(self)


@dataclass(frozen=True, kw_only=True)
class Pulse:
    usage: Usage
    unsaved_tokens: dict[str, int]  # that only replicas hold, by the model's identity
    stage: Stage | None

    def if_last(self) -> Usage:
        """Give the usage of a driver that ended here, so that what it had not stored is wasted."""
        models = {
            identity: replace(model, wasted_tokens=model.wasted_tokens + self.unsaved_tokens.get(identity, 0))
            for identity, model in self.usage.models.items()
        }
        return replace(self.usage, models=models)

    def dump(self) -> bytes:
        return _PULSE.dump_json(self)


_USAGE, _PULSE = TypeAdapter(Usage), TypeAdapter(Pulse)


def read_pulse(run: Location) -> Pulse | None:
    """One that cannot be read counts as absent, which leaves the manifest's usage."""
    with using(run), suppress(FileNotFoundError, NotADirectoryError, ValidationError):
        return _PULSE.validate_json((run / PROGRESS).read_bytes())
    return None


def latest_usage(manifest: dict[str, Any], pulse: Pulse | None, *, is_running: bool = False) -> Usage | None:
    """Give it under the models' present names, or None for a run whose cost was never measured."""
    found = [pulse.usage if is_running else pulse.if_last()] if pulse else []
    with suppress(KeyError, ValidationError):
        found.insert(0, _USAGE.validate_python(manifest["usage"]))
    if (usage := max(found, key=lambda each: each.hours, default=None)) is None:
        return None
    names = {model["identity"]: model["name"] for model in manifest["models"]}
    models = {key: replace(model, name=names.get(key, model.name)) for key, model in usage.models.items()}
    return replace(usage, models=models)

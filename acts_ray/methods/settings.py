"""The types of the settings that several methods share, and the trigger that `signal` and `every` choose."""

from collections.abc import Awaitable, Collection, Sequence
from enum import Enum, auto
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.formats.landmarks import Landmark, SignalName
from acts_ray.methods.spec import Settings, Spec, Trigger
from acts_ray.support.errors import InputError


class Role(Enum):
    """What a setting's annotation can say of it."""

    UNLISTED = auto()  # at its default it asks for the paper's own policy, and is no part of an id or a label
    OF_SIGNAL = auto()  # it has no effect where the trigger is a landmark


Probability = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=100_000)]
Positive = Annotated[int, Field(ge=1, le=100_000)]
Width = Annotated[int, Field(ge=1, le=1024)]
Question = Annotated[str, Field(min_length=1)] | None
Threshold = Annotated[Probability, Role.OF_SIGNAL]
Signal = Annotated[SignalName, Role.OF_SIGNAL, Role.UNLISTED]
Every = Annotated[Literal["spike", Landmark], Role.UNLISTED]
Confidence = Annotated[Probability | None, Role.UNLISTED]


def signal_or_landmark(settings: Settings) -> Trigger:
    """Give the trigger of a method that has `signal`, and perhaps `every`."""
    every = settings.get("every", "spike")
    return settings["signal"] if every == "spike" else every


def threshold_of(settings: Settings) -> float:
    """Give the least signal of a method that only waits for spikes."""
    return settings["threshold"]


def next_trigger(think: Cursor, threshold: float, signal: SignalName, every: Every) -> Awaitable[bool]:
    """Wait for the next spike, or for the landmark that `every` puts in its place."""
    return think.until(spike=threshold, signal=signal) if every == "spike" else think.until(every=every)


def in_effect(settings: Settings, schema: type[BaseModel], spec: Spec) -> dict[str, Any]:
    """Leave out the settings that are no part of an id or a label."""
    fields = schema.model_fields
    unlisted = {
        key for key, field in fields.items() if Role.UNLISTED in field.metadata and settings[key] == field.default
    }
    idle = _idle(settings, schema, spec)
    return {key: value for key, value in settings.items() if key not in unlisted | idle}


def refuse_idle(given: Collection[str], combinations: Sequence[Settings], schema: type[BaseModel], spec: Spec) -> None:
    """On an axis, a setting that cannot act is ignored. Where it never acts, it is a mistake."""
    for key in given:
        if all(key in _idle(settings, schema, spec) for settings in combinations):
            raise InputError(
                f"has no effect with `every: {spec.trigger_at(combinations[0])}`, which reads no signal", key
            )


def _idle(settings: Settings, schema: type[BaseModel], spec: Spec) -> set[str]:
    if spec.trigger_at(settings) not in get_args(Landmark):
        return set()
    return {key for key, field in schema.model_fields.items() if Role.OF_SIGNAL in field.metadata}

"""The `options` of the simulator."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from acts_ray.support.settings import Settings

_ALWAYS_HASHED = {"think_length", "answer_length", "spread", "spike_rate", "step_time"}
_STEEPNESS = 4  # of the rise around `n_c`, against the logarithm of the count

Share = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0)]


class SimOptions(Settings):
    think_length: Annotated[int, Field(ge=1)] = 200  # medians
    answer_length: Annotated[int, Field(ge=1)] = 16
    spread: Annotated[float, Field(ge=0, le=5)] = 0.6  # of the logarithm of a length
    spike_rate: Share = 0.03
    step_time: Seconds = 0.0
    load_time: Seconds = 0.0
    accuracy: Share | None = None  # with enough thinking and demonstrations
    floor: Share = 0.0  # the accuracy without them
    think_needed: Annotated[int, Field(ge=0)] | None = None  # by default a quarter of `think_length`
    n_c: Annotated[float, Field(ge=0, le=10_000)] = 0.0  # the demonstrations that give half of the gain

    @model_validator(mode="after")
    def _has_an_accuracy(self) -> Self:
        if self.accuracy is None and (idle := sorted(self.model_fields_set & {"floor", "think_needed", "n_c"})):
            raise ValueError(f"`{idle[0]}` has no effect without `accuracy`")
        return self

    def described(self) -> dict[str, Any]:
        """Give what a model's identity is made from. A later option is left out while it has its default."""
        return self.model_dump(include=_ALWAYS_HASHED) | self.model_dump(exclude_defaults=True)

    def chance(self, thought: int | None, demos: int) -> float:
        """Give the probability of a right answer. `thought` is None for a model that has no thinking."""
        assert self.accuracy is not None
        needed = self.think_length / 4 if self.think_needed is None else self.think_needed
        from_thinking = 1.0 if thought is None or thought >= needed else thought / needed
        from_demos = 1 / (1 + (self.n_c / demos) ** _STEEPNESS) if demos else float(not self.n_c)
        return self.floor + (self.accuracy - self.floor) * from_thinking * from_demos

"""What the manifest of a tuned run holds of its certificates."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

Fate = Literal["running", "dearer", "loses", "out of reach", "stopped"]


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")


class Round(_Record):
    """Candidates that joined together. Nothing in it ever changes."""

    configs: list[str]
    start: NonNegativeInt  # the first place in the order that none had seen


class Batch(_Record):
    """Instances that joined together, in a random order of their own."""

    end: NonNegativeInt  # of their places
    revision: str  # of the task at that time


class Standing(_Record):
    """A candidate's results on the instances that it was judged on. The baseline's are on the same ones."""

    config_id: str
    start: NonNegativeInt
    end: NonNegativeInt  # of those places
    n: NonNegativeInt  # the others were left out, since the baseline failed there
    value: float | None
    delta: float | None
    spent: float | None
    baseline_spent: float | None
    loss_bound: float
    fate: Fate
    shares_traces: bool


class Contest(_Record):
    """One model on one task."""

    model: str
    task: str
    baseline: str  # a configuration's id
    terms: dict[str, Any]  # what a later run may not change
    order: list[list[str]]  # each place has the hashes of instances that count as one
    rubrics: list[str]  # for each place, a hash of its gold answers
    batches: list[Batch] = []
    rounds: list[Round]
    # The rest is as of the run's latest stop.
    max_loss: float
    cost: str
    standings: list[Standing] = []
    baseline_value: float | None = None
    void: str | None = None  # why nothing can be certified
    is_finished: bool = False

    @property
    def reached(self) -> Batch:
        """The last batch of which any instance was judged."""
        end = max((each.end for each in self.standings if each.n), default=0)
        return next(each for each in self.batches if each.end >= end)

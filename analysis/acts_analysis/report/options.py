"""How a report is to be made."""

from dataclasses import dataclass
from typing import Any

from acts_analysis.stats.intervals import MARGIN
from acts_analysis.support.argument_types import Column, Label, Loss
from acts_analysis.support.arguments import checked


@checked
@dataclass(frozen=True, kw_only=True)
class Options:
    baseline: Label | None = None
    baseline_model: str | None = None
    max_loss: Loss | None = None  # without it, a tuned run keeps its own
    resamples: int = 1000
    seed: int = 0
    bca: bool = False
    cluster: Column | None = None

    @property
    def margin(self) -> float:
        return MARGIN if self.max_loss is None else self.max_loss

    @property
    def resampling(self) -> dict[str, Any]:
        """The keywords of any table that resamples."""
        return {"resamples": self.resamples, "seed": self.seed, "interval": "bca" if self.bca else "percentile"}

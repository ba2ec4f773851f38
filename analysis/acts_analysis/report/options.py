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
    margin: Loss = MARGIN
    resamples: int = 1000
    seed: int = 0
    bca: bool = False
    cluster: Column | None = None

    @property
    def resampling(self) -> dict[str, Any]:
        """The keywords of any table that resamples."""
        return {"resamples": self.resamples, "seed": self.seed, "interval": "bca" if self.bca else "percentile"}

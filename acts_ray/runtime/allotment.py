"""How many replicas a model may have, and how many all models may have at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf


@dataclass(frozen=True, kw_only=True)
class Allotment:
    """One model's. The default is one replica, with no CPU reserved."""

    max: int = 1
    cpus: int = 0  # for each replica


@dataclass(frozen=True, kw_only=True)
class Room:
    """All models'. The default is one replica."""

    min: int = 1  # replicas, even where the work is too little to be worth them
    max: float = 1
    gpus: float = inf
    without_gpus: float = inf  # replicas

    def fits(self, replicas: Sequence[float]) -> bool:
        """Say whether replicas with these numbers of GPUs may run together. One alone always may."""
        within = len(replicas) <= self.max and sum(replicas) <= self.gpus + 1e-9
        return len(replicas) == 1 or (within and replicas.count(0) <= self.without_gpus)

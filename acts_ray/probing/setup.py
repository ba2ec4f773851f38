"""What a replica for head trials is started with. The driver imports this, so it leaves torch to the worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from acts_ray.decoding.profiles import Profile
from acts_ray.engines.spec import EngineSpec
from acts_ray.probing.schema import HEADS
from acts_ray.probing.work import HeadWork, blank_rows
from acts_ray.results.rows import Row

if TYPE_CHECKING:
    from acts_ray.probing.worker import HeadWorker


@dataclass(frozen=True)
class HeadSetup:
    spec: EngineSpec
    profile: Profile
    room: int  # the longest query with its reply
    user_code: Mapping[str, bytes]
    methods: Sequence[str] = ()

    @property
    def schema(self) -> pa.Schema:
        return HEADS

    def load(self, marker: memoryview) -> "HeadWorker":
        from acts_ray.probing.worker import HeadWorker

        return HeadWorker(self.spec, self.profile, self.room)

    def failed_rows(self, work: HeadWork, error: str) -> list[Row]:
        return [row | {"error": error} for row in blank_rows(work)]

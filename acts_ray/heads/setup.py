"""What a replica for head trials is started with. The driver imports this, so it leaves torch to the worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from acts_analysis.io.schemas import HEADS
from acts_ray.decoding.decoder import Activity
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.profiles import Profile
from acts_ray.heads.work import HeadItem, blank_rows
from acts_ray.results.rows import Row
from acts_ray.runtime.worker import Worker


@dataclass(frozen=True, kw_only=True)
class HeadSetup:
    spec: EngineSpec
    profile: Profile
    room: int  # the longest query with its reply
    methods: Sequence[str] = ()

    @property
    def schema(self) -> pa.Schema:
        return HEADS

    def load(self, activity: Activity) -> Worker:
        from acts_ray.heads.worker import HeadWorker

        return HeadWorker(self.spec, self.profile, self.room)

    def failed_rows(self, work: HeadItem, error: str) -> list[Row]:
        return [row | {"error": error} for row in blank_rows(work)]

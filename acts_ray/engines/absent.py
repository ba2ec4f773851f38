"""Stands in for a model whose weights are not loaded, while stored traces are replayed."""

from acts_ray.engines.base import Capabilities, Chunk, Request


class AbsentEngine:
    """Every request fails at the next step."""

    capabilities, max_batch = Capabilities(), 64

    def __init__(self) -> None:
        self._failed: list[Chunk] = []

    def add(self, request: Request) -> None:
        self._failed.append(Chunk(request.id, finish="error", error="the token is not stored"))

    def step(self, timeout: float) -> list[Chunk]:
        failed, self._failed = self._failed, []
        return failed

    def abort(self, request: int) -> None:
        """Its chunk is ignored."""

    def forget(self) -> None:
        """It has no cache."""

    def close(self) -> None:
        """It holds no memory."""

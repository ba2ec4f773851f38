"""One URL of a served model: how many requests it takes now, and whether it is up."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic

from acts_ray.engines.base import Halted
from acts_ray.engines.server.api import Api
from acts_ray.engines.server.connection import Busy, Lost, Trouble
from acts_ray.engines.server.discovery import entry_of, listed_models
from acts_ray.support.progress import note

FIRST_WAIT_S = 0.25  # it doubles while the trouble lasts
LONGEST_WAIT_S = 15.0
CHECK_S = 120.0  # for one token from a server that may have a queue
_GROWTH = 0.1  # of the limit, for each request that is served
_FINAL = (401, 402, 403)  # waiting mends none of these


class Host:
    def __init__(self, api: Api, batch: int, on_change: Callable[[], None]) -> None:
        self.api, self.url = api, api.connection.endpoint.url
        self.limit: float = batch  # of requests in flight
        self.load = 0  # requests that are in flight here, or wait for a turn
        self.is_up = True
        self.fault: Halted | None = None  # why it will not come back
        self.trouble: Trouble | None = None  # the latest, unless a request has been served since
        self._batch, self._on_change = batch, on_change
        self._in_flight, self._freed = 0, asyncio.Event()
        self._slowed_at = self._paused_until = self._pause = 0.0
        self._check: asyncio.Task[bool] | None = None
        self._watch: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for room. The limit is halved when the server is busy, and grows back as it serves."""
        self.load += 1
        try:
            await self._room()
            began, self._in_flight = monotonic(), self._in_flight + 1
            try:
                yield
            except Trouble as trouble:
                self.trouble = trouble
                if isinstance(trouble, Busy):
                    self._slow_down(began, trouble.wait)
                raise
            else:
                self.limit = min(self._batch, self.limit + max(_GROWTH, 1 / self.limit))
                self.trouble, self._pause = None, 0.0
            finally:
                self._in_flight -= 1
                self._freed.set()
                self._freed.clear()
        finally:
            self.load -= 1

    async def answers(self) -> bool:
        """After a request was lost, say whether the server still decodes. If not, it is watched until it does."""
        if not self.is_up:
            return False
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._check_once())
        return await asyncio.shield(self._check)  # all that were lost together share it

    async def _room(self) -> None:
        while (pause := self._paused_until - monotonic()) > 0 or self._in_flight >= int(self.limit):
            await (asyncio.sleep(pause) if pause > 0 else self._freed.wait())

    def _slow_down(self, began: float, wait: float) -> None:
        if began >= self._slowed_at:  # those that were sent together are one sign
            self._slowed_at, self.limit = monotonic(), max(1.0, min(self.limit, self._in_flight) / 2)
            self._pause = min(max(FIRST_WAIT_S, 2 * self._pause), LONGEST_WAIT_S)
        self._paused_until = max(self._paused_until, monotonic() + (wait or self._pause))

    async def _check_once(self) -> bool:
        if await self._decodes(despite_busy=True):
            return True
        self.is_up = False
        if not self.fault:
            note(f"{self.url} is down ({self.trouble}); waiting for it")
            self._watch = asyncio.create_task(self._wait_for_return())
        self._on_change()
        return False

    async def _wait_for_return(self) -> None:
        wait = FIRST_WAIT_S
        while not self.is_up and not self.fault:
            await asyncio.sleep(wait)
            self.is_up, wait = await self._decodes(despite_busy=False), min(2 * wait, LONGEST_WAIT_S / 3)
        if self.is_up:
            note(f"{self.url} is back")
        self._on_change()

    async def _decodes(self, *, despite_busy: bool) -> bool:
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(CHECK_S):
                    await self._is_same_model()
                    await self.api.ping()
                return True
            except Halted as halt:
                self.fault = halt
            except Trouble as trouble:
                self.trouble = trouble
                if trouble.status in _FINAL:
                    advice = self.api.connection.endpoint.advice(trouble.status)
                    self.fault = Halted(f"{self.url} now answers {trouble}; {advice}")
                return despite_busy and trouble.status == 429
        return False

    async def _is_same_model(self) -> None:
        """A server that was restarted may have other weights, and some answer to any name."""
        if not self.api.OWNER or not (listed := await listed_models(self.api.connection)):
            return
        if not (entry := entry_of(self.api.model, listed)):  # an adapter may yet be loaded
            raise Lost(self.api.connection.endpoint.quote(f"it now serves {listed[0]['id']}, and not {self.api.model}"))
        was, now = self.api.server.weights, (await self.api.card(entry)).weights
        if now != was:
            raise Halted(f"{self.url} served {was}, and now serves {now}")

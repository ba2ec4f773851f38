"""Streams requests from a model's servers. Chunks pass from the thread of its event loop to whoever calls `step`."""

import asyncio
from array import array
from contextlib import aclosing, suppress
from queue import Empty, SimpleQueue
from time import monotonic
from uuid import uuid4

from acts_ray.engines.base import Chunk, Halted, Request, finish_after
from acts_ray.engines.server.connection import Busy, Lost, Refused, Unsent
from acts_ray.engines.server.discovery import APIS, open_api
from acts_ray.engines.server.host import FIRST_WAIT_S, Host
from acts_ray.engines.server.loop import Loop
from acts_ray.engines.server.token_api import TokenApi
from acts_ray.engines.spec import EngineSpec

TRIES = 7  # that are lost in a row without a token, before a request fails
_TREES = 100_000  # whose hosts are remembered


class ServerEngine:
    def __init__(self, spec: EngineSpec) -> None:
        assert spec.server
        server, batch = spec.server, spec.max_batch or APIS[spec.server.api].BATCH
        self.capabilities, self.max_batch = server.capabilities, batch * len(server.urls)
        self._patience = spec.patience
        # A stream of tokens that has stalled can be taken up again. A chat's may be silent while its model thinks.
        silence = spec.patience / 2 if server.capabilities.tokens else 2 * spec.patience
        apis = [open_api(server, spec.id, url, account=spec.account, silence=silence) for url in server.urls]
        self._changed = asyncio.Event()
        self._hosts = [Host(api, batch, self._announce) for api in apis]
        self._homes: dict[int, Host] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._chunks: SimpleQueue[Chunk | Exception] = SimpleQueue()
        self._loop = Loop()
        # These belong to the caller's thread.
        self._open: set[int] = set()
        self._served_at = 0.0  # when it last had a chunk, or no request
        self._error: Exception | None = None

    def add(self, request: Request) -> None:
        if not self._open:
            self._served_at = monotonic()
        self._open.add(request.id)
        self._loop.soon(self._start, request)

    def step(self, timeout: float) -> list[Chunk]:
        received: list[Chunk | Exception] = []
        with suppress(Empty):
            received.append(self._chunks.get(timeout=0 if self._error else timeout))
            received += [self._chunks.get() for _ in range(self._chunks.qsize())]
        self._error = self._error or next((each for each in received if isinstance(each, Exception)), None)
        chunks = [each for each in received if isinstance(each, Chunk) and each.request in self._open]
        self._open.difference_update(chunk.request for chunk in chunks if chunk.finish)
        if chunks:
            self._served_at = monotonic()
        elif error := self._error or self._silence():  # what was paid for is handed over first
            raise error
        return chunks

    def abort(self, request: int) -> None:
        self._open.discard(request)
        self._loop.soon(self._cancel, request)

    def forget(self) -> None:
        """The server may have other users, so its cache is left alone and only hidden from later requests."""
        for host in self._hosts:
            if isinstance(host.api, TokenApi):
                self._loop.soon(host.api.forget, uuid4().hex)

    def close(self) -> None:
        self._loop.run(self._close())
        self._loop.close()

    def _silence(self) -> Halted | None:
        heard = max(self._served_at, *(host.api.connection.heard for host in self._hosts))
        if not self._open or monotonic() - heard < self._patience:
            return None
        host = next((host for host in self._hosts if host.trouble), self._hosts[0])
        cause = f" ({host.trouble})" if host.trouble else ""
        return Halted(
            f"{host.url} gave no token for {self._patience:g} s (timeouts.engine){cause}. What was decoded is kept; "
            "run the job again when the server is back"
        )

    def _start(self, request: Request) -> None:
        self._tasks[request.id] = task = asyncio.create_task(self._serve(request))
        task.add_done_callback(lambda _: self._tasks.pop(request.id))

    def _cancel(self, request: int) -> None:
        if task := self._tasks.get(request):
            task.cancel()

    async def _close(self) -> None:
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        for host in self._hosts:
            await host.api.connection.close()

    async def _serve(self, request: Request) -> None:
        try:
            await self._decode(request)
        except (Refused, Lost) as trouble:
            self._chunks.put(Chunk(request.id, finish="error", error=str(trouble)))
        except Exception as error:
            self._chunks.put(error)

    async def _decode(self, request: Request) -> None:
        """Ask for what is left of a request until it is whole."""
        given, failures = array("i"), 0
        while True:
            host, before = await self._home(request.tree), len(given)
            try:
                async with host.turn():
                    if await self._stream(host, request, given):
                        return
                    if len(given) == before:
                        raise Lost("it ended the request before any token")
                failures = 0
            except Busy:
                pass
            except Lost as lost:
                # A loss counts even if the server is down now, since this request may be what brings it down.
                failures = (0 if len(given) > before else failures) + (not isinstance(lost, Unsent))
                is_up = await host.answers()
                if failures == TRIES:
                    raise
                if is_up:
                    await asyncio.sleep(FIRST_WAIT_S * (2 ** max(0, failures - 1) - 1))

    async def _stream(self, host: Host, request: Request, given: "array[int]") -> bool:
        """Pass on the tokens that follow `given`, up to the request's end, and say whether that was reached."""
        count = len(given)
        rest = request._replace(
            tokens=request.tokens + given, position=request.position + count, max_tokens=request.max_tokens - count
        )
        async with aclosing(host.api.stream(rest)) as chunks:
            async for chunk in chunks:
                chunk = chunk._replace(cached=0) if count else chunk  # that would be of a later context
                for taken, token in enumerate(chunk.tokens, 1):
                    given.append(token)
                    if finish := finish_after(request, len(given), token):
                        kept = {name: getattr(chunk, name)[:taken] for name in ("tokens", "logprobs", "watched")}
                        self._chunks.put(chunk._replace(**kept, finish=finish))
                        return True
                self._chunks.put(chunk)
        return False

    async def _home(self, tree: int) -> Host:
        """A tree stays where its prefixes are cached, for as long as that host is up."""
        while not (up := [host for host in self._hosts if host.is_up]):
            if all(faults := [host.fault for host in self._hosts]):
                raise faults[0] or AssertionError
            await self._changed.wait()
        if (home := self._homes.pop(tree, None)) not in up:
            home = min(up, key=lambda host: (host.load + 1) / host.limit)
        assert home
        self._homes[tree] = home
        if len(self._homes) > _TREES:
            del self._homes[next(iter(self._homes))]
        return home

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()

"""HTTP to one server, with every failure sorted by what can be done about it."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import Any

import httpx2

from acts_ray.engines.endpoint import Endpoint
from acts_ray.support.errors import describe

CONNECT_S = 10.0
QUESTION_S = 60.0  # for an answer that takes no decoding
_LONGEST_ERROR = 65_536  # bytes that are read of one
_BUSY = (429, 503, 529)
_FULL = "context size has been exceeded"  # llama.cpp's 500, when its slots together have filled their shared cache
_NEVER_FITS = "request too large"  # OpenAI's 429, for one that alone is over the tokens of a minute
# Idle connections are dropped before uvicorn's 5 s are up, so that no request is sent on one that is being closed.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=3.0)

Json = dict[str, Any]


class Trouble(Exception):
    """A request has failed. The message holds no key."""

    def __init__(self, message: str, status: int = 0, wait: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class Refused(Trouble):
    """The server will not serve this request."""


class Busy(Trouble):
    """The server asks for fewer requests, perhaps with the seconds to `wait`."""


class Lost(Trouble):
    """It is not known whether the server or the request is at fault."""


class Unsent(Lost):
    """The request never reached the server."""


class Connection:
    def __init__(self, endpoint: Endpoint, silence: float = QUESTION_S) -> None:
        """A stream that is quiet for `silence` seconds counts as lost."""
        self.endpoint, self._silence = endpoint, silence
        self.heard = 0.0  # when the latest event of a stream came
        settings = endpoint.client_settings(httpx2.AsyncHTTPTransport, _LIMITS)
        self._http = httpx2.AsyncClient(headers=endpoint.headers(), **settings)

    async def close(self) -> None:
        await self._http.aclose()

    def never_reuse(self) -> None:
        """Have each request close its connection."""
        self._http.headers["Connection"] = "close"

    def url(self, path: str) -> str:
        """A path that starts with a slash is one of the server's own, beside `/v1`."""
        base = self.endpoint.url
        return base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"

    async def ask(self, path: str, body: Json | None = None, *, query: Json | None = None) -> Json:
        """Get a path, or post to it."""
        path += f"?{httpx2.QueryParams(query)}" if query else ""
        async with self.events(path, body, silence=QUESTION_S) as events:
            (reply,) = [event async for event in events]
        return reply

    @asynccontextmanager
    async def events(
        self, path: str, body: Json | None, *, silence: float | None = None
    ) -> AsyncIterator[AsyncIterator[Json]]:
        """Give the events of a stream, or a whole reply as one. To leave the block closes it, which aborts the request.

        A reply that the block cannot read counts as lost.
        """
        timeout = httpx2.Timeout(silence or self._silence, connect=CONNECT_S)
        try:
            async with self._http.stream(
                "POST" if body else "GET", self.url(path), json=body, timeout=timeout
            ) as reply:
                if not reply.is_success:
                    raise self.trouble(reply.status_code, await _start_of(reply), reply.headers)
                yield self._events(reply)
        except httpx2.HTTPError as error:
            kind = Unsent if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else Lost
            raise kind(self.endpoint.quote(describe(error))) from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Lost(f"its reply is not what this API gives ({self.endpoint.quote(describe(error))})", 200) from None

    def trouble(self, status: int, words: str, headers: Mapping[str, str] | None = None) -> Trouble:
        is_unpaid = "insufficient_quota" in words  # OpenAI's 429 for an empty account, which no wait mends
        with suppress(ValueError, LookupError, TypeError):
            words = json.loads(words)["error"]["message"]
        message = f"HTTP {status}: {self.endpoint.quote(str(words))}".removesuffix(": ")
        if is_unpaid:
            return Lost(message, 402)
        if _NEVER_FITS in message.lower():
            return Refused(message, status)
        if status in _BUSY or _FULL in message.lower():
            wait = (headers or {}).get("retry-after", "")
            return Busy(message, status, float(wait) if wait.replace(".", "", 1).isdecimal() else 0.0)
        is_own = 400 <= status < 500 and status not in (408, 409) and not self.endpoint.advice(status)
        return (Refused if is_own else Lost)(message, status)

    async def _events(self, reply: httpx2.Response) -> AsyncIterator[Json]:
        if "event-stream" not in reply.headers.get("content-type", ""):
            yield self._event(await reply.aread())
            return
        rest = b""
        with suppress(httpx2.TransportError):  # a stream that breaks just ends: its reader knows whether it was whole
            # Not by lines of text, which would also end at U+2028 and the like within a JSON string.
            async for received in reply.aiter_bytes():
                *lines, rest = (rest + received).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and (data := line[5:].strip()) != b"[DONE]":
                        event, self.heard = self._event(data), monotonic()
                        yield event

    def _event(self, data: bytes) -> Json:
        event = json.loads(data.decode(errors="replace"))
        if error := event.get("error"):  # the status has gone out by the time that a stream fails
            code = error.get("code") if isinstance(error, dict) else None
            raise self.trouble(code if isinstance(code, int) and code >= 400 else 500, json.dumps(event))
        return event


async def _start_of(reply: httpx2.Response) -> str:
    content = b""
    async for received in reply.aiter_bytes():
        if len(content := content + received) > _LONGEST_ERROR:
            break
    return content.decode(errors="replace")

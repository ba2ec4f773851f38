"""What the engine and planning ask of each kind of server."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from typing import ClassVar, NamedTuple

from acts_ray.engines.base import Chunk, Request
from acts_ray.engines.server.connection import Connection, Json
from acts_ray.engines.server.settings import ServerOptions
from acts_ray.engines.spec import Server
from acts_ray.engines.wallet import Account
from acts_ray.support.hashing import digest


class Card(NamedTuple):
    """What a server says of a model."""

    weights: str  # changes when they do, as far as the server shows it
    context: int | None = None
    tokenizer: str | None = None  # a Hub id, or a folder on the server's machine
    slots: int | None = None  # requests that it decodes at once


class Api(ABC):
    """One model at one URL."""

    OWNER: ClassVar[str | None] = None  # how such a server signs its list of models
    BATCH: ClassVar[int] = 128  # requests in flight, unless the job or the server says otherwise

    def __init__(self, connection: Connection, server: Server, account: Account) -> None:
        self.connection, self.server, self.account = connection, server, account
        self.model = connection.endpoint.model

    @abstractmethod
    async def card(self, listed: Json) -> Card:
        """`listed` is the model's entry in the server's list."""

    @abstractmethod
    async def survey(self, listed: Json, options: ServerOptions) -> Server:
        """Find out by trying what the server can do, and give `server` with that filled in."""

    @abstractmethod
    async def ping(self) -> None:
        """Make the smallest request that shows that the model can decode."""

    @abstractmethod
    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Decode some or all of a request. The engine asks again for what is left, and sets `finish`."""


def seed_of(request: Request) -> int:
    """Most servers restart their generator with each request, so a branch that goes on needs a new seed."""
    return int(digest(request.seed, request.position)[:8], 16) >> 1

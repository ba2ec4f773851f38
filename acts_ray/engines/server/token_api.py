"""What the servers that take and give token ids have in common."""

from abc import abstractmethod
from array import array
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from heapq import nlargest
from math import exp, nan
from statistics import fmean
from typing import ClassVar, NamedTuple

from acts_ray.engines.base import CONFIDENCE_TOP, Capabilities, Chunk, Request
from acts_ray.engines.server.api import Api
from acts_ray.engines.server.connection import Json, Lost, Refused
from acts_ray.engines.server.settings import ServerOptions
from acts_ray.engines.spec import Server
from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.support.errors import InputError

FORCE = 100.0  # the highest bias on a logit that vLLM takes
Row = dict[int, float]  # the log-probabilities that a server gave at one position, the sampled token's among them

# Any vocabulary has these ids, and no model finds the watched ones all likely after the others.
TRIAL = Request(
    id=-1,
    tokens=array("i", [300, 301, 302, 303]),
    prompt_length=4,
    seed=0,
    position=0,
    max_tokens=1,
    sampling=GREEDY,
    watch=(400, 500, 600),
    stop=frozenset(),
)
_COLD = Sampling(temperature=0.5)
_NOISE = 0.2  # of a log-probability; at that temperature a tempered one is at least doubled


class Step(NamedTuple):
    tokens: Sequence[int]
    rows: Sequence[Row]
    cached: int = 0


class TokenApi(Api):
    TOP_LOGPROBS: ClassVar[int] = 20
    # The server's penalties would forget the reply so far at each request, and so wherever another method paused it.
    FIXED: ClassVar[tuple[str, ...]] = ("presence_penalty",)
    GIVES_BOTH: ClassVar[bool] = False  # its likeliest tokens and chosen ones, in one request
    salt = ""  # keeps requests out of what the prefix cache holds for those with another

    @abstractmethod
    def steps(self, request: Request, *, force: int | None = None) -> AsyncGenerator[Step, None]:
        """Decode, and end without an error only if the server has. With `force`, that token is the one sampled."""

    @abstractmethod
    async def tokenize(self, text: str) -> list[int]:
        """Add no BOS, and take the names of special tokens for those tokens."""

    async def survey(self, listed: Json, options: ServerOptions) -> Server:
        self._can(Capabilities(signal="exact", fixed=self.FIXED))
        greedy = await self._first_row(TRIAL)
        # A server ignores the fields that it does not know.
        if is_partial := not greedy.keys() >= set(TRIAL.watch) or bool(options.top_logprobs and not self.GIVES_BOTH):
            self._can(Capabilities(signal="top_k", top_k=options.top_logprobs or self.TOP_LOGPROBS, fixed=self.FIXED))
            greedy = await self._first_row(TRIAL)
        elif options.top_logprobs:
            raise InputError("has no effect, since this server gives exact probabilities", "options", "top_logprobs")
        cold = await self._first_row(TRIAL._replace(sampling=_COLD))
        rare = min(greedy.keys() & cold.keys(), key=greedy.__getitem__)
        is_tempered = abs(cold[rare] - greedy[rare]) > _NOISE * abs(greedy[rare])
        if sum(map(exp, greedy.values())) > 1.01 or (is_tempered and is_partial):
            raise InputError(
                "the server's log-probabilities are not the model's own; start it with --logprobs-mode raw_logprobs, "
                "or set `options: {api: chat}`",
                "url",
            )
        top_k = min(self.server.capabilities.top_k, len(greedy))  # it may give fewer than it is asked for
        confidence = self.GIVES_BOTH or top_k >= CONFIDENCE_TOP
        self._can(self.server.capabilities._replace(top_k=top_k, tempered=is_tempered, confidence=confidence))
        return self.server

    async def ping(self) -> None:
        await self._first_row(TRIAL)

    def forget(self, salt: str) -> None:
        self.salt = salt

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if request.is_question:
            yield await self._answer(request)
            return
        async with aclosing(self.steps(request)) as steps:
            async for step in steps:
                yield self._chunk(request, step)

    async def _answer(self, request: Request) -> Chunk:
        """A choice that is not among the likeliest is asked for by itself, since 0 would be no true answer."""
        step = await self._first_step(request)
        for token in (token for token in request.watch if token not in step.rows[0]):
            if token not in (forced := await self._first_row(request, force=token)):
                raise Refused(f"it gives no probability for token {token}")
            step.rows[0][token] = forced[token]
        return self._chunk(request, step)

    def _chunk(self, request: Request, step: Step) -> Chunk:
        offered, watch = self.server.capabilities.at(request.sampling), request.watch
        if not offered.logprobs:
            logprobs, watched = [nan] * len(step.rows), [[nan] * (len(watch) + request.confidence)] * len(step.rows)
            return Chunk(request.id, step.tokens, logprobs, watched, cached=step.cached)
        for token, row in zip(step.tokens, step.rows, strict=True):
            is_whole = all(map(row.__contains__, watch)) if offered.signal == "exact" else len(row) >= offered.top_k
            if token not in row or not is_whole or (request.confidence and len(row) < CONFIDENCE_TOP):
                raise Refused("it left out probabilities that it was asked for")
        watched = [[exp(row[token]) if token in row else 0.0 for token in watch] for row in step.rows]
        for values, row in zip(watched, step.rows, strict=True) if request.confidence else ():
            values.append(-fmean(nlargest(CONFIDENCE_TOP, row.values())))
        return Chunk(
            request=request.id,
            tokens=step.tokens,
            logprobs=[row[token] for token, row in zip(step.tokens, step.rows, strict=True)],
            watched=watched,
            cached=step.cached,
        )

    async def _first_step(self, request: Request, *, force: int | None = None) -> Step:
        steps = [step async for step in self.steps(request, force=force) if step.tokens]
        if not steps:
            raise Lost("it gave no token")
        return steps[0]

    async def _first_row(self, request: Request, *, force: int | None = None) -> Row:
        return (await self._first_step(request, force=force)).rows[0]

    def _can(self, capabilities: Capabilities) -> None:
        self.server = replace(self.server, capabilities=capabilities)

"""OpenAI's `/chat/completions`, which gives whole replies and takes no part of one back."""

import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from math import nan

from acts_ray.engines.base import Capabilities, Chunk, Request
from acts_ray.engines.server.api import Api, Card, seed_of
from acts_ray.engines.server.chat_reply import ChatReply
from acts_ray.engines.server.chat_tokenizer import read_prompt
from acts_ray.engines.server.connection import Busy, Json, Lost, Refused, Trouble, Unsent
from acts_ray.engines.server.settings import ServerOptions
from acts_ray.engines.spec import Server
from acts_ray.formats.messages import Message
from acts_ray.formats.sampling import Sampling
from acts_ray.support.errors import InputError

_GREETING = [Message("user", "Say OK.")]
_GREETING_TOKENS = 16
_TOKENS_A_TURN = 16  # that a template may add; the survey measures what it adds once
_ALL_THINKING = "output limit was reached"  # OpenAI's 400 for a reply that is all thinking
_NEUTRAL = Sampling()._asdict() | {"top_k": -1}
_UNUSUAL = ("repetition_penalty", "min_p", "top_k")
# Of the fields that a refusal names, the first of these is left out. `max_tokens` then takes its newer name.
_OPTIONAL = ("max_tokens", *_UNUSUAL, "presence_penalty", "seed", "top_p", "temperature")
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}


class ChatApi(Api):
    BATCH = 32

    async def card(self, listed: Json) -> Card:
        return Card(weights=self.model)

    async def survey(self, listed: Json, options: ServerOptions) -> Server:
        """Leave out one field after another, until the server takes a request and counts its tokens."""
        trial = Sampling(temperature=0.5, top_p=0.9)  # some take a setting only at its default
        while True:
            body = self._body(_GREETING, {}, trial, seed=1, limit=_GREETING_TOKENS)
            try:
                reply = await self._reply(body)
            except Refused as refusal:
                if _ALL_THINKING in str(refusal):
                    reply = ChatReply(prompt_tokens=0)
                    break
                # A refusal that names no field may be about any that OpenAI's own API lacks.
                unusual = next((field for field in _UNUSUAL if field in body), None)
                blamed = _named(refusal, [*_OPTIONAL, *_STREAM], body) or unusual
                if not blamed:
                    raise
                self._leave_out("stream" if blamed in _STREAM else blamed)
                continue
            if reply.prompt_tokens is not None:
                break
            if "stream" not in body:
                raise InputError("the server counts no tokens, so no cost could be measured on it", "url")
            self._leave_out("stream")
        fixed = tuple(key for key in Sampling._fields if key in self.server.unsent)
        capabilities = Capabilities(signal="none", logprobs=False, confidence=False, tokens=False, fixed=fixed)
        self.server = replace(self.server, capabilities=capabilities, preamble=reply.prompt_tokens or 0)
        return self.server

    async def ping(self) -> None:
        try:
            await self._neutral_fields_aside(self._body(_GREETING, {}, Sampling(), seed=1, limit=_GREETING_TOKENS))
        except Refused as refusal:
            if _ALL_THINKING not in str(refusal):
                raise

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if request.position or len(request.tokens) > request.prompt_length:
            raise Refused("a chat endpoint gives whole replies, and cannot go on from a part of one")
        messages, variables = read_prompt(request.tokens)
        body = self._body(messages, variables, request.sampling, seed=seed_of(request), limit=request.max_tokens)
        tokens, reply = (await self._neutral_fields_aside(body)).as_tokens(request.max_tokens)
        unknown = [[nan] * len(request.watch)] * len(tokens)
        yield Chunk(request.id, tokens, [nan] * len(tokens), unknown, cached=reply.cached, reply=reply)

    async def _neutral_fields_aside(self, body: Json) -> ChatReply:
        """What a model takes may depend on its effort. A setting that changes nothing can be left out even now."""
        while True:
            try:
                return await self._reply(body)
            except Refused as refusal:
                neutral = [key for key in _OPTIONAL if key in _NEUTRAL and body.get(key) == _NEUTRAL[key]]
                if not (blamed := _named(refusal, neutral, body)):
                    raise
                del body[blamed]

    async def _reply(self, body: Json) -> ChatReply:
        # No tokenizer gives more tokens than bytes.
        most = self.server.preamble + sum(len(turn["content"].encode()) + _TOKENS_A_TURN for turn in body["messages"])
        limit, reply = body.get("max_tokens") or body["max_completion_tokens"], ChatReply()
        async with self.account.bill(context=most, output=limit) as bill:
            bill.count(output=limit)  # until the count comes, since a reply that never arrives may be paid for too
            try:
                async with self.connection.events("chat/completions", body) as events:
                    async for event in events:
                        reply.add(event)
            except Trouble as trouble:
                is_declined = isinstance(trouble, Busy | Unsent) or (
                    400 <= trouble.status < 500 and trouble.status != 408
                )
                if is_declined and not reply.content and _ALL_THINKING not in str(trouble):
                    bill.count(context=0, output=0)
                raise
            if reply.prompt_tokens is not None:
                bill.count(context=reply.prompt_tokens, cached=reply.cached_tokens, output=reply.output_tokens)
        if reply.finish is None:
            raise Lost("the stream ended before the reply did")
        return reply

    def _body(self, messages: Sequence[Message], variables: Json, sampling: Sampling, *, seed: int, limit: int) -> Json:
        unsent, others = self.server.unsent, {key: variables[key] for key in variables if key != "reasoning_effort"}
        optional = {**sampling._asdict(), "top_k": sampling.top_k or -1, "seed": seed}
        return {
            **self.server.extra_body,
            "model": self.model,
            "messages": [message._asdict() for message in messages],
            "max_completion_tokens" if "max_tokens" in unsent else "max_tokens": limit,
            **{key: value for key, value in optional.items() if key not in unsent},
            **({} if "stream" in unsent else _STREAM),
            **{key: variables[key] for key in variables if key not in others},
            **({"chat_template_kwargs": others} if others else {}),
        }

    def _leave_out(self, field: str) -> None:
        self.server = replace(self.server, unsent=(*self.server.unsent, field))


def _named(refusal: Refused, fields: Sequence[str], body: Json) -> str | None:
    """Give one at a time, since a refusal may echo fields that it has nothing against."""
    words = set(re.findall(r"\w+", str(refusal).lower()))
    if "max_completion_tokens" not in words:
        words.discard("max_tokens")
    return next((field for field in fields if field in words and field in body), None)

"""llama.cpp's `/completion`.

Its streams leave out each token that ends inside a character, and no reply has such a token's probabilities. To draw
again there would make those characters rarer, so the request is repeated unstreamed, which gives all ids.
"""

from array import array
from collections.abc import AsyncGenerator, Sequence
from math import inf
from pathlib import PureWindowsPath

from acts_ray.engines.base import Request
from acts_ray.engines.server.api import Card, seed_of
from acts_ray.engines.server.connection import Connection, Json, Lost
from acts_ray.engines.server.token_api import FORCE, TRIAL, Row, Step, TokenApi
from acts_ray.engines.spec import Server
from acts_ray.engines.wallet import Account
from acts_ray.formats.sampling import GREEDY

STRETCH = 128  # tokens of one request, and so the most that is decoded twice for a token that was left out
ALL_TOKENS = 10_000_000  # as a number of likeliest tokens; the server stops at its vocabulary
_UNUSABLE = 2  # tokens at the end of a slot's context
_WHOLE = "a"  # the text of a token that is a whole character in any vocabulary
_FIELDS = ["tokens", "completion_probabilities", "stop", "tokens_predicted", "timings"]
# What its defaults or its command line could otherwise switch on.
_NEUTRAL = {
    "samplers": ["penalties", "temperature", "min_p", "top_k", "top_p"],  # in the order of the other engines
    **dict.fromkeys(("presence_penalty", "frequency_penalty", "dynatemp_range"), 0.0),
    **dict.fromkeys(("mirostat", "min_keep", "n_indent"), 0),
    # Its `ignore_eos` would ban the end tokens.
    **dict.fromkeys(("ignore_eos", "post_sampling_probs", "backend_sampling"), False),
    "logit_bias": [],
    "stop": [],
    "grammar": "",
}


class LlamaApi(TokenApi):
    OWNER = "llamacpp"
    TOP_LOGPROBS = 100

    def __init__(self, connection: Connection, server: Server, account: Account) -> None:
        super().__init__(connection, server, account)
        connection.never_reuse()  # it closes one after a stream without saying so, and an idle one holds a thread

    async def card(self, listed: Json) -> Card:
        props, meta = await self.properties(), listed.get("meta") or {}
        file = PureWindowsPath(props.get("model_path") or self.model).name  # it reads either kind of path
        return Card(
            weights=f"{file}, {meta.get('n_params')} parameters in {meta.get('size')} bytes",
            context=props["default_generation_settings"]["n_ctx"] - _UNUSABLE,
            slots=props.get("total_slots"),
        )

    async def properties(self) -> Json:
        return await self.connection.ask("/props", query={"model": self.model})

    async def tokenize(self, text: str, *, special: bool = True, bos: bool = False) -> list[int]:
        body = {"model": self.model, "content": text, "parse_special": special, "add_special": bos}
        return (await self.connection.ask("/tokenize", body))["tokens"]

    async def detokenize(self, tokens: Sequence[int]) -> str:
        return (await self.connection.ask("/detokenize", {"model": self.model, "tokens": tokens}))["content"]

    async def vocabulary(self) -> dict[int, bytes]:
        """Give each token's bytes. A control token has none."""
        return {each["id"]: bytes(each["bytes"]) for each in await self._likeliest(TRIAL, ALL_TOKENS)}

    async def steps(self, request: Request, *, force: int | None = None) -> AsyncGenerator[Step, None]:
        request, given = request._replace(max_tokens=min(request.max_tokens, STRETCH)), list[int]()
        body = self._body(request) | ({} if force is None else {"logit_bias": [[force, FORCE]]})
        # It has no salt. A request that takes nothing from the cache replaces what its slot held.
        body["cache_prompt"], self.salt, last, decoded = not self.salt, "", None, None
        async with (
            self.account.bill(context=len(request.tokens), output=request.max_tokens) as bill,
            self.connection.events("/completion", body | {"stream": True}) as events,
        ):
            bill.count(output=0)
            async for event in events:
                tokens, cached = event["tokens"], (event.get("timings") or {}).get("cache_n") or 0
                bill.count(output=event["tokens_predicted"], cached=cached)
                if event["stop"] or event["tokens_predicted"] > len(given) + len(tokens):
                    decoded = event["tokens_predicted"]
                    if not event["stop"]:
                        break
                elif tokens:
                    step = Step(tokens, list(map(_row, event["completion_probabilities"])), 0 if given else cached)
                    given += tokens
                    if len(given) == request.max_tokens:
                        last = step  # the slot is free only once the request has ended
                    else:
                        yield step
        if last:
            yield last
        elif decoded is None:
            raise Lost("the stream ended before the request did")
        elif decoded > len(given):
            yield await self._left_out(request, body, given, decoded)

    async def _left_out(self, request: Request, body: Json, given: list[int], decoded: int) -> Step:
        """Give the tokens that follow `given`, up to the number that the server had decoded."""
        tokens = (await self._unstreamed(body | {"n_predict": decoded, "n_probs": 0, "cache_prompt": True}))["tokens"]
        request = _after(request, given)
        if tokens[: len(given)] == given and len(tokens) > len(given):
            tokens = tokens[len(given) :]
        else:  # a near tie fell the other way, so the repeat says nothing of this trace
            tokens = (await self._unstreamed(self._body(request) | {"n_predict": 1, "n_probs": 0}))["tokens"]
        rows = [await self._row_with(_after(request, tokens[:index]), token) for index, token in enumerate(tokens)]
        return Step(tokens, rows)

    async def _row_with(self, request: Request, token: int) -> Row:
        """Give the row of the position after the request's context, with this token in it."""
        for count in (self.server.capabilities.top_k or 1, 2000, ALL_TOKENS):
            if token in (row := _logprobs(await self._likeliest(request, count))):
                break
        return row

    async def _likeliest(self, request: Request, count: int) -> list[Json]:
        body = self._body(request._replace(sampling=GREEDY, max_tokens=1))
        reply = await self._unstreamed(body | {"n_probs": count, "logit_bias": [[_WHOLE, FORCE]]})
        if not reply.get("completion_probabilities"):
            raise Lost("it gave no probabilities")
        return reply["completion_probabilities"][0]["top_logprobs"]

    async def _unstreamed(self, body: Json) -> Json:
        async with (
            self.account.bill(context=len(body["prompt"]), output=body["n_predict"]) as bill,
            self.connection.events("/completion", body) as events,
        ):
            (reply,) = [event async for event in events]
            bill.count(output=len(reply["tokens"]), cached=(reply.get("timings") or {}).get("cache_n") or 0)
        return reply

    def _body(self, request: Request) -> Json:
        sampling = request.sampling
        return {
            **_NEUTRAL,
            "model": self.model,
            "prompt": request.tokens.tolist(),
            "n_predict": request.max_tokens,
            **{key: getattr(sampling, key) for key in ("temperature", "top_p", "top_k", "min_p")},
            "repeat_penalty": sampling.repetition_penalty,
            "repeat_last_n": 0 if sampling.repetition_penalty == 1 else len(request.tokens) + request.max_tokens,
            "seed": seed_of(request),
            "n_probs": self.server.capabilities.top_k or 1,
            "return_tokens": True,
            "cache_prompt": True,
            "timings_per_token": True,
            "response_fields": _FIELDS,
        }


def _after(request: Request, tokens: list[int]) -> Request:
    return request._replace(tokens=request.tokens + array("i", tokens), position=request.position + len(tokens))


def _row(sampled: Json) -> Row:
    return _logprobs([*sampled["top_logprobs"], sampled])


def _logprobs(entries: Sequence[Json]) -> Row:
    return {each["id"]: -inf if each["logprob"] is None else each["logprob"] for each in entries}

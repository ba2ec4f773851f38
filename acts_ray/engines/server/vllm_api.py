"""vLLM's `/v1/completions`."""

from collections.abc import AsyncGenerator

from acts_ray.engines.base import Request
from acts_ray.engines.server.api import Card, seed_of
from acts_ray.engines.server.connection import Json, Lost
from acts_ray.engines.server.token_api import FORCE, Step, TokenApi

_ID = len("token_id:")
_TOKENS_AN_EVENT = 4  # each event costs the server's Python more than a few tokens after an abort cost its GPU


class VllmApi(TokenApi):
    OWNER = "vllm"

    async def card(self, listed: Json) -> Card:
        root = listed.get("root") or self.model
        # An adapter has no context of its own, and its root is no model.
        base = await self._entry(parent) if (parent := listed.get("parent")) else listed
        weights = f"{root} on {base.get('root')}" if parent else root
        return Card(weights=weights, context=base.get("max_model_len"), tokenizer=base.get("root"))

    async def tokenize(self, text: str) -> list[int]:
        body = {"model": self.model, "prompt": text, "add_special_tokens": False}
        try:
            return (await self.connection.ask("/tokenize", body))["tokens"]
        except Lost:  # a gateway may pass on only what is under /v1
            reply = await self.connection.ask("completions", body | {"max_tokens": 1, "return_token_ids": True})
            return reply["choices"][0].get("prompt_token_ids") or []

    async def steps(self, request: Request, *, force: int | None = None) -> AsyncGenerator[Step, None]:
        last, count, cached = None, 0, 0
        async with (
            self.account.bill(context=len(request.tokens), output=request.max_tokens) as bill,
            self.connection.events("completions", self._body(request, force)) as events,
        ):
            bill.count(output=0)
            async for event in events:
                details = (event.get("usage") or {}).get("prompt_tokens_details") or {}
                cached = details.get("cached_tokens") or cached
                for choice in event["choices"]:
                    step = _step(choice)
                    bill.count(output=(count := count + len(step.tokens)))
                    if choice.get("finish_reason") in ("stop", "length"):
                        last = step  # it waits for the count of cached tokens, which follows at once
                    else:
                        yield step
            bill.count(output=count, cached=cached)
        if last is None:
            raise Lost("the stream ended before the request did")
        yield last._replace(cached=cached)

    def _body(self, request: Request, force: int | None) -> Json:
        """Every setting is given, since one that is not comes from the model's generation_config.json."""
        offered = self.server.capabilities
        body = {
            "model": self.model,
            "prompt": request.tokens.tolist(),
            "max_tokens": request.max_tokens,
            **request.sampling._asdict(),
            "top_k": request.sampling.top_k or -1,
            "frequency_penalty": 0.0,
            "seed": seed_of(request),
            "ignore_eos": True,
            "stop_token_ids": sorted(request.stop),
            "logprobs": offered.top_k or 1,
            "return_tokens_as_token_ids": True,
            "stream": True,
            "stream_options": {"include_usage": True},
            "stream_interval": _TOKENS_AN_EVENT,
        }
        body |= {"logprob_token_ids": request.watch} if offered.signal == "exact" else {}
        body |= {"logit_bias": {force: FORCE}} if force is not None else {}
        return body | ({"cache_salt": self.salt} if self.salt else {})

    async def _entry(self, name: str) -> Json:
        return next((each for each in (await self.connection.ask("models"))["data"] if each["id"] == name), {})


def _step(choice: Json) -> Step:
    logprobs = choice.get("logprobs") or {"tokens": [], "top_logprobs": []}
    rows = [{int(name[_ID:]): value for name, value in row.items()} for row in logprobs["top_logprobs"]]
    return Step([int(name[_ID:]) for name in logprobs["tokens"]], rows)

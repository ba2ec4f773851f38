"""SGLang's `/generate`."""

from collections.abc import AsyncGenerator
from math import inf

from acts_ray.engines.base import CONFIDENCE_TOP, Request
from acts_ray.engines.server.api import Card, seed_of
from acts_ray.engines.server.connection import Json, Lost
from acts_ray.engines.server.token_api import Step, TokenApi
from acts_ray.formats.sampling import PENALTIES

# By default each event repeats all that came before, so a long request would cost the square of its length.
STRETCH = 512
_TOKENS_AN_EVENT = 8
_UNUSABLE = 8  # tokens at the end of the context, which its scheduler keeps back


class SglangApi(TokenApi):
    OWNER = "sglang"
    GIVES_BOTH = True
    FIXED = PENALTIES  # it counts neither the prompt nor, in a later request, the reply so far

    async def card(self, listed: Json) -> Card:
        try:
            info = await self.connection.ask("/model_info")
        except Lost:
            info = await self.connection.ask("/get_model_info")  # its name in older releases
        adapter = f"{listed.get('root')} on " if listed.get("parent") else ""
        context = listed.get("max_model_len")
        return Card(
            weights=f"{adapter}{info['model_path']}, version {info.get('weight_version')}",
            context=context and context - _UNUSABLE,
            tokenizer=info.get("tokenizer_path"),
        )

    async def tokenize(self, text: str) -> list[int]:
        body = {"model": self.model, "prompt": text, "add_special_tokens": False}
        return (await self.connection.ask("tokenize", body))["tokens"]

    async def steps(self, request: Request, *, force: int | None = None) -> AsyncGenerator[Step, None]:
        request, last, count = request._replace(max_tokens=min(request.max_tokens, STRETCH)), None, 0
        async with (
            self.account.bill(context=len(request.tokens), output=request.max_tokens) as bill,
            self.connection.events("/generate", self._body(request)) as events,
        ):
            bill.count(output=0)
            async for event in events:
                meta = event["meta_info"]
                finish = meta["finish_reason"] or {}
                if finish.get("type") == "abort":
                    raise self.connection.trouble(finish.get("status_code") or 500, finish.get("message") or "")
                step = _step(meta, count)
                bill.count(output=meta["completion_tokens"], cached=step.cached)
                step, count = step if not count else step._replace(cached=0), meta["completion_tokens"]
                if finish:
                    last = step  # the connection is kept only if the stream is read to its end
                else:
                    yield step
        if last is None:
            raise Lost("the stream ended before the request did")
        yield last

    def _body(self, request: Request) -> Json:
        """Every setting is given, since the server may have been started with others."""
        sampling = {
            **request.sampling._asdict(),
            "top_k": request.sampling.top_k or -1,
            "frequency_penalty": 0.0,
            "max_new_tokens": request.max_tokens,
            "min_new_tokens": 0,
            "sampling_seed": seed_of(request),
            "stop_token_ids": sorted(request.stop),
            "ignore_eos": False,  # it would ignore `stop_token_ids` too
            "no_stop_trim": True,
            "stream_interval": _TOKENS_AN_EVENT,
        }
        body = {
            "input_ids": request.tokens.tolist(),
            "sampling_params": sampling,
            "return_logprob": True,
            "token_ids_logprob": request.watch,
            "stream": True,
        }
        body |= {"top_logprobs_num": CONFIDENCE_TOP} if request.confidence else {}
        body |= {"lora_path": self.model} if self.server.is_adapter else {}
        return body | ({"cache_salt": self.salt} if self.salt else {})


def _step(meta: Json, count: int) -> Step:
    """Take the tokens after the first `count`. Each is [logprob, id, text].

    An event has only the new ones, or else all so far, and then perhaps some that came after it was counted.
    """
    if (total := meta["completion_tokens"]) == count:
        return Step([], [])
    lists = (
        meta["output_token_logprobs"],
        meta["output_token_ids_logprobs"],
        meta.get("output_top_logprobs") or [()] * total,
    )
    sampled, watched, likeliest = (each[count:total] if len(each) >= total else each for each in lists)
    if len(sampled) != total - count:
        raise ValueError(f"it has {len(sampled)} of {total - count} new tokens")
    rows = [
        {token: -inf if value is None else value for value, token, _ in (*top, *others, own)}
        for own, others, top in zip(sampled, watched, likeliest, strict=True)
    ]
    return Step([token for _, token, _ in sampled], rows, meta.get("cached_tokens") or 0)

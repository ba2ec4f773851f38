"""SGLang 1.0.1's server as its source has it, over a toy model with the small model's vocabulary.

No real SGLang runs here, since it needs a GPU. The behaviour is that of `srt/entrypoints/http_server.py`,
`srt/managers/tokenizer_manager.py`, `srt/managers/schedule_batch.py`, `srt/sampling/sampling_params.py` and
`srt/layers/sampler.py`.
"""

import time
from functools import cache

import numpy as np
from scipy.special import log_softmax

from real_model import SMALL
from servers.loopback import Answer, Loopback, error

CONTEXT, EOS = 2048, 2
# What a request gets for a setting that it leaves out, on a server that was started with preferences of its own.
_DEFAULTS = {"max_new_tokens": 128, "temperature": 0.1, "top_p": 0.1, "top_k": 1, "min_p": 0.9}
_DEFAULTS |= {"stop_token_ids": None, "ignore_eos": False, "stream_interval": 1, "sampling_seed": 0}
_IGNORED = {"presence_penalty", "frequency_penalty", "repetition_penalty", "min_new_tokens", "no_stop_trim"}
_FIELDS = {"input_ids", "sampling_params", "return_logprob", "token_ids_logprob", "stream", "cache_salt", "lora_path"}
_FIELDS |= {"top_logprobs_num"}


@cache
def tokenizer():
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(SMALL)


@cache
def _likely():
    """Give the tokens that the toy model uses. The last stands for each of the others."""
    return [EOS, *dict.fromkeys(tokenizer().encode("So the answer is 1 2 3 4 5 6, and then we add it.\nWait")), -1]


def toy_logits(context):
    """They look random, and depend on the context alone. The wish to stop comes and goes."""
    logits = np.random.default_rng([len(context), sum(context), context[-1]]).normal(0, 2, len(_likely()))
    logits[0], logits[-1] = 1.5 * logits[0] - 3, -20
    return logits


def toy_logprob(context, token, temperature=1.0):
    index = _likely().index(token) if token in _likely() else -1
    return float(log_softmax(toy_logits(context) / temperature)[index])


class SglangMock(Loopback):
    model, decoding_path = "policy", "/generate"

    def __init__(
        self, *, original_logprobs=True, incremental=False, overtakes=False, step_time=0.0, weights=SMALL, **settings
    ):
        super().__init__(**settings)
        self.original_logprobs, self.incremental, self.step_time = original_logprobs, incremental, step_time
        self.overtakes = overtakes
        self.weights, self.decoded, self._cached = weights, 0, set()

    def answer(self, call):
        if call.path == "/v1/models":
            card = {
                "id": self.model,
                "owned_by": "sglang",
                "root": self.model,
                "parent": None,
                "max_model_len": CONTEXT,
            }
            return Answer({"object": "list", "data": [card]})
        if call.path == "/model_info":
            return Answer({"model_path": self.weights, "tokenizer_path": SMALL, "weight_version": "default"})
        if call.path == "/v1/tokenize":
            return Answer({"tokens": tokenizer().encode(call.body["prompt"], add_special_tokens=False)})
        if call.path != "/generate":
            return Answer({"detail": "Not Found"}, 404)
        given = call.body["sampling_params"]
        if unknown := (call.body.keys() - _FIELDS) | (given.keys() - _DEFAULTS.keys() - _IGNORED):
            return error(400, f"unknown field {unknown.pop()}")
        events = self._events(call.body, _DEFAULTS | given)
        return Answer(_overtaken(events) if self.overtakes else events)

    def _events(self, body, params):
        context, limit = body["input_ids"], params["max_new_tokens"]
        if len(context) + limit >= CONTEXT or params["top_k"] == 0:
            yield {
                "error": {"message": "Requested token count exceeds the model's maximum context length", "code": 400}
            }
            return
        if params["temperature"] < 1e-6:
            params |= {"temperature": 1.0, "top_k": 1}
        salt, start, sent, sampled, watched = body.get("cache_salt"), len(context), 0, [], []
        cached = max(n for n in range(start) if not n or hash((salt, *context[:n])) in self._cached)
        self._cached.update(hash((salt, *context[:n])) for n in range(start + 1))
        scale, finish, likeliest = 1.0 if self.original_logprobs else params["temperature"], None, []
        while not finish:
            time.sleep(self.step_time)
            token, self.decoded = _draw(context, params), self.decoded + 1
            sampled.append([toy_logprob(context, token, scale), token, None])
            watched.append([[toy_logprob(context, each, scale), each, None] for each in body["token_ids_logprob"]])
            if top := body.get("top_logprobs_num"):
                likeliest.append(_likeliest(context, scale)[:top])
            self._cached.add(hash((salt, *(context := [*context, token]))))
            if token in {EOS, *(params["stop_token_ids"] or ())} and not params["ignore_eos"]:
                finish = {"type": "stop", "matched": token}
            elif len(sampled) == limit:
                finish = {"type": "length", "length": limit}
            if finish or len(sampled) % params["stream_interval"] == 1 % params["stream_interval"]:
                first, sent = sent if self.incremental else 0, len(sampled)
                meta = {"finish_reason": finish, "prompt_tokens": start, "completion_tokens": sent}
                meta |= {"output_token_logprobs": sampled[first:], "output_token_ids_logprobs": watched[first:]}
                meta |= {"output_top_logprobs": likeliest[first:]} if top else {}
                yield {"output_ids": context[start + first :], "meta_info": meta | {"cached_tokens": cached}}


def _likeliest(context, temperature):
    """The tokens that the toy model does not use fill up the list."""
    tokens = [*_likely()[:-1], *range(40_000, 40_020)]
    return sorted(([toy_logprob(context, token, temperature), token, None] for token in tokens), reverse=True)


def _overtaken(events):
    """An event holds the server's own lists, which may grow before it is written."""
    events = list(events)
    for event, later in zip(events, [*events[1:], events[-1]], strict=True):
        lists = {key: value for key, value in later["meta_info"].items() if isinstance(value, list)}
        yield event | {"meta_info": event["meta_info"] | lists}


def _draw(context, params):
    """A seed is hashed with the position."""
    odds = np.exp(log_softmax(toy_logits(context)[:-1] / params["temperature"]))
    order = np.argsort(-odds)[: params["top_k"] if params["top_k"] > 0 else None]
    order = order[
        (np.cumsum(odds[order]) - odds[order] < params["top_p"]) & (odds[order] >= params["min_p"] * odds.max())
    ]
    rng = np.random.default_rng([params["sampling_seed"], len(context)])
    return _likely()[rng.choice(order, p=odds[order] / odds[order].sum())]

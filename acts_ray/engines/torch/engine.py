"""Continuous batching over transformers' models, with prefill and decoding packed into one pass."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

import torch

from acts_ray.engines.base import CONFIDENCE_TOP, Capabilities, Chunk, Request, finish_after
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.torch import attention
from acts_ray.engines.torch.cache import KvCache, common_length
from acts_ray.engines.torch.flash import has_flash
from acts_ray.engines.torch.graphs import GraphPass
from acts_ray.engines.torch.model import cache_memory, device_of, load_model, pack_weights
from acts_ray.engines.torch.sampler import penalise, sample, uniform
from acts_ray.support.errors import ActsError

_WORTH_WAITING = 16  # shared tokens for which a request waits a step, while another prefills them


@dataclass(slots=True)
class _Running:
    request: Request
    tokens: "array[int]"
    done: int  # tokens whose keys and values are in the cache
    cached: int  # those of them that were copied from an earlier request
    produced: int = 0


class TorchEngine:
    def __init__(self, spec: EngineSpec) -> None:
        self._device = device = device_of(spec)
        dtype = getattr(torch, spec.dtype)
        model = load_model(spec, attention.NAME)
        pack_weights(model)
        config = model.config
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        dimension = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        tokens = cache_memory(device) // (config.num_hidden_layers * 2 * heads * dimension * dtype.itemsize)
        if tokens < spec.context:
            raise ActsError(f"there is memory for {tokens:,} tokens of context, and the job needs {spec.context:,}")
        wanted = spec.max_batch or (32 if device.type == "cpu" else 128)
        self.max_batch = max(1, min(wanted, int(0.7 * tokens) // spec.context))
        running = self.max_batch * spec.context
        spare = min(tokens - running, running)
        # Its cache serves a prefix of any length, but a request waits only for one of this length.
        self.capabilities = Capabilities(kv_tokens=running + spare, cache_block=_WORTH_WAITING)
        shape = (config.num_hidden_layers, 2, heads, spec.context, dimension)
        flash = has_flash(device, dtype, dimension)
        self._cache = KvCache(self.max_batch, shape, spare, dtype, device, by_position=flash)
        self._pass = GraphPass(model, self._cache) if flash else attention.MaskedPass(model, self._cache)
        self._step_tokens = 512 if device.type == "cpu" else 8192
        self._context = spec.context
        self._refused: list[Chunk] = []
        self._waiting: dict[int, Request] = {}
        self._running: list[_Running] = []  # in the order of the cache's rows

    def add(self, request: Request) -> None:
        if (needed := len(request.tokens) + request.max_tokens - 1) > self._context:  # the last token is not read
            error = f"it needs {needed:,} tokens of context, and the engine has {self._context:,}"
            self._refused.append(Chunk(request.id, finish="error", error=error))
        else:
            self._waiting[request.id] = request

    def abort(self, request: int) -> None:
        self._waiting.pop(request, None)
        if request in (rows := [running.request.id for running in self._running]):
            self._release(rows.index(request))

    def forget(self) -> None:
        self._cache.forget()

    def close(self) -> None:
        del self._pass, self._cache

    def step(self, timeout: float) -> list[Chunk]:
        refused, self._refused = self._refused, []
        self._admit()
        if not self._running:
            return refused
        room, new = self._step_tokens, []
        for running in self._running:
            new.append(max(1, min(room, len(running.tokens) - running.done)))
            room -= new[-1]
        ready, logits = self._forward(new)
        chunks = self._draw(ready, logits) if ready else []
        for row, chunk in reversed(list(zip(ready, chunks, strict=True))):
            running = self._running[row]
            running.tokens.extend(chunk.tokens)
            running.produced += 1
            if chunk.finish:
                self._release(row)
        return refused + chunks

    def _admit(self) -> None:
        """Start waiting requests, each from the longest prefix that is already computed."""
        room = self._step_tokens - sum(len(running.tokens) - running.done for running in self._running)
        for request in list(self._waiting.values()):
            if len(self._running) == self.max_batch or room <= 0:
                break
            length, source = self._cache.find(request.tokens)
            coming = 0
            for row, running in enumerate(self._running):
                if request.tokens[length : length + 1] != running.tokens[length : length + 1]:
                    continue  # it shares no more than was found, which one token shows
                shared = common_length(request.tokens, running.tokens)
                coming = max(coming, shared)
                if min(shared, running.done) > length:
                    length, source = min(shared, running.done), self._cache.rows[row]
            if coming > length + _WORTH_WAITING:
                continue
            length = min(length, len(request.tokens) - 1)  # the last token's logits are not kept
            if source is not None:
                self._cache.fill(len(self._running), source, length)
            self._running.append(_Running(self._waiting.pop(request.id), request.tokens, done=length, cached=length))
            room -= len(request.tokens) - length

    def _release(self, row: int) -> None:
        running = self._running[row]
        self._cache.keep(row, running.tokens[: running.done])
        last = self._running.pop()
        if last is not running:
            self._running[row] = last
            self._cache.fill(row, self._cache.rows[len(self._running)], last.done)

    def _forward(self, new: list[int]) -> tuple[list[int], torch.Tensor]:
        """Feed each row its next `new` tokens. Returns the rows that reached their end, and their logits."""
        done, ends = [running.done for running in self._running], list(accumulate(new))
        inputs: list[int] = []
        for running, count in zip(self._running, new, strict=True):
            inputs += running.tokens[running.done : running.done + count]
            running.done += count
        ready = [row for row, running in enumerate(self._running) if running.done == len(running.tokens)]
        return ready, self._pass(inputs, done, new, [ends[row] - 1 for row in ready])

    def _draw(self, ready: list[int], logits: torch.Tensor) -> list[Chunk]:
        rows, logprobs = [self._running[row] for row in ready], logits.log_softmax(-1)
        draws = [uniform(row.request.seed, row.request.position + row.produced) for row in rows]
        by_sampling = defaultdict(list)
        for i, row in enumerate(rows):
            by_sampling[row.request.sampling].append(i)
        width = max(len(row.request.watch) for row in rows)
        # The sampled token goes in column 0, so that one copy from the device brings back everything.
        columns = torch.tensor(
            [(0, *row.request.watch, *[0] * width)[: width + 1] for row in rows], device=self._device
        )
        for sampling, members in by_sampling.items():
            scores = logits[members]
            if sampling.presence_penalty or sampling.repetition_penalty != 1:
                penalise(scores, sampling, [(rows[i].tokens, rows[i].request.prompt_length) for i in members])
            columns[members, 0] = sample(scores, sampling, [draws[i] for i in members])
        found = logprobs.gather(1, columns)
        if found.isnan().any():
            raise ActsError("the model's output is not a number; a wider `dtype` may help")
        confidences: list[list[float]] = [[]] * len(rows)
        if any(row.request.confidence for row in rows):
            confidences = (-logprobs.topk(CONFIDENCE_TOP).values.mean(-1, keepdim=True)).tolist()
        return [
            Chunk(
                request=row.request.id,
                tokens=[token],
                logprobs=[logprob],
                watched=[watched[: len(row.request.watch)] + confidence * row.request.confidence],
                finish=finish_after(row.request, row.produced + 1, token),
                cached=row.cached,
            )
            for row, token, logprob, watched, confidence in zip(
                rows,
                columns[:, 0].tolist(),
                found[:, 0].tolist(),
                found[:, 1:].exp().tolist(),
                confidences,
                strict=True,
            )
        ]

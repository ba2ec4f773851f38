"""The pass that goes with FlashAttention, which replays small steps as CUDA graphs.

Launching a large model's kernels from Python takes several times as long as running them on a few hundred tokens.
"""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from acts_ray.engines.torch.attention import forward
from acts_ray.engines.torch.cache import KvCache
from acts_ray.engines.torch.flash import FlashPacking

_GRAPH_SIZES = (1, 2, 4, 8, *range(16, 256, 16), *range(256, 513, 32))  # in tokens; a step is padded to the next
_MOST_REREAD = 2**18  # cached positions that a graph may read again, before launching from Python is faster


class GraphPass:
    """The cache must be laid out `by_position`. The logits that a call gives last only until the next."""

    def __init__(self, model: Any, cache: KvCache) -> None:
        self._model, self._cache, device = model, cache.rows, cache.rows.device
        # A mixture of experts may choose its kernels by where the tokens go.
        self._graph_tokens = 0 if hasattr(model.config, "num_experts_per_tok") else _GRAPH_SIZES[-1]
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}  # each with the inputs that it reads
        self._logits = torch.empty(min(len(cache.rows), self._graph_tokens), model.config.vocab_size, device=device)
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    def __call__(self, tokens: list[int], done: list[int], new: list[int], wanted: list[int]) -> Tensor:
        rows = [row for row, count in enumerate(new) for _ in range(count)]
        positions = [place for start, count in zip(done, new, strict=True) for place in range(start, start + count)]
        # In a graph, each of a row's new tokens reads the row by itself.
        reread = sum(start * (count - 1) for start, count in zip(done, new, strict=True))
        if len(tokens) <= self._graph_tokens and reread <= _MOST_REREAD:
            return self._replay(tokens, rows, positions, wanted)[: len(wanted)]
        inputs = torch.tensor([tokens, rows, positions], device=self._cache.device)
        runs = [range(end - count, end) for end, count in zip(accumulate(new), new, strict=True)]
        packing = FlashPacking(self._cache, inputs[1], inputs[2], runs)
        return forward(self._model, inputs[0], packing, inputs.new_tensor(wanted)).float()

    def _replay(self, tokens: list[int], rows: list[int], positions: list[int], wanted: list[int]) -> Tensor:
        size = next(size for size in _GRAPH_SIZES if size >= len(tokens))
        # The padding repeats the last token, and so stores nothing new.
        padded = [each + each[-1:] * (size - len(each)) for each in (tokens, rows, positions, wanted or [0])]
        if size not in self._graphs:
            self._graphs[size] = self._capture(torch.tensor(padded, device=self._cache.device))
        graph, inputs = self._graphs[size]
        inputs.copy_(torch.tensor(padded))
        graph.replay()
        return self._logits

    def _capture(self, inputs: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        tokens, rows, positions, wanted = inputs
        graph, count = torch.cuda.CUDAGraph(), min(len(tokens), len(self._logits))

        def run() -> None:
            packing = FlashPacking(self._cache, rows, positions)
            self._logits[:count] = forward(self._model, tokens, packing, wanted[:count])

        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            run()  # a library sets itself up at its first call, which cannot be captured
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            run()
        return graph, inputs

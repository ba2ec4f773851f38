"""Attention for a packed batch, registered with transformers.

The model sees the new tokens of all requests as one sequence, so no other layer computes on padding, and prefill shares
a pass with decoding. Only attention needs to know which token belongs to which request.
"""

from contextlib import AbstractContextManager
from itertools import accumulate
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import AttentionInterface

from acts_ray.engines.torch.cache import KvCache

NAME = "acts_packed"


class Packing(Protocol):
    positions: Tensor  # of each token in its own request

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """Store the new keys and values, and attend to the cache. All tensors are [token, head, dimension]."""


class MaskedPacking:
    """Row i of the cache holds `done[i]` tokens, and `new[i]` more of the packed sequence are its own."""

    def __init__(self, cache: Tensor, done: list[int], new: list[int]) -> None:
        device = cache.device
        ends = list(accumulate(new))
        self.cache = cache[: len(new)]
        self.rows = torch.tensor([row for row, count in enumerate(new) for _ in range(count)], device=device)
        self.positions = torch.tensor([d + i for d, n in zip(done, new, strict=True) for i in range(n)], device=device)
        self.last = torch.tensor(ends, device=device) - 1
        self.lengths = [d + n for d, n in zip(done, new, strict=True)]
        self.prefills = [(row, slice(end - new[row], end)) for row, end in enumerate(ends) if new[row] > 1]
        # A CPU gains by skipping the padding of short rows; a GPU, by making one call.
        size = 4 if device.type == "cpu" else len(new)
        self.groups = [slice(row, row + size) for row in range(0, len(new), size)]
        self._masks: dict[tuple[object, ...], Tensor] = {}

    def mask(self, name: object, queries: Tensor | slice, width: int, window: int | None) -> Tensor:
        """Say which of `width` cached positions each query may see. It is made once for all layers."""
        if (name, window) not in self._masks:
            distance = self.positions[queries, None] - torch.arange(width, device=self.cache.device)
            hidden = (distance < 0) | (distance >= window) if window else distance < 0
            zeros = torch.zeros(hidden.shape, dtype=self.cache.dtype, device=self.cache.device)
            self._masks[name, window] = zeros.masked_fill(hidden, -torch.inf)
        return self._masks[name, window]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        keys, values = self.cache[:, layer].unbind(1)
        keys[self.rows, :, self.positions] = key
        values[self.rows, :, self.positions] = value

        # Each row's last token. The heads that share a key head pose as its queries, so no key is copied.
        lasts = query[self.last].unflatten(1, (keys.shape[1], -1))
        parts = []
        for rows in self.groups:
            width = max(self.lengths[rows])
            mask = self.mask(("last", rows.start), self.last[rows], width, window)[:, None, None]
            parts.append(sdpa(lasts[rows], keys[rows, :, :width], values[rows, :, :width], mask, scale=scale))
        output = torch.empty(query.shape, dtype=query.dtype, device=query.device)
        output[self.last] = torch.cat(parts).flatten(1, 2)

        for row, span in self.prefills:
            width = self.lengths[row]
            mask = self.mask(("prefill", row), span, width, window)
            output[span] = grouped(query[span], keys[row, :, :width], values[row, :, :width], mask, scale)
        return output


class MaskedPass:
    """Runs the model on any device, in any data type."""

    def __init__(self, model: Any, cache: KvCache) -> None:
        self._model, self._cache = model, cache

    def __call__(self, tokens: list[int], done: list[int], new: list[int], wanted: list[int]) -> Tensor:
        packing, device = MaskedPacking(self._cache.rows, done, new), self._cache.rows.device
        self._cache.prepare(len(new), max(packing.lengths))
        places = torch.tensor(wanted, dtype=torch.long, device=device)
        return forward(self._model, torch.tensor(tokens, device=device), packing, places).float()


def grouped(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Attend from [token, head, dimension] to [key head, position, dimension]. With no mask it is causal.

    The keys are repeated as a view. With `enable_gqa` and a mask, a GPU would write out every score.
    """
    by_key_head = query.transpose(0, 1).unflatten(0, (len(keys), -1))
    keys, values = (each[:, None].expand(-1, by_key_head.shape[1], -1, -1) for each in (keys, values))
    output = sdpa(by_key_head, keys, values, mask, is_causal=mask is None, scale=scale)
    return output.permute(2, 0, 1, 3).flatten(1, 2)


def without_cudnn() -> AbstractContextManager[object]:
    """cuDNN's attention makes a plan for each new shape, which takes longer than a step, and ours seldom repeat."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@torch.no_grad()
def forward(model: Any, tokens: Tensor, packing: Packing, wanted: Tensor) -> Tensor:
    """Give the logits at the `wanted` places of the packed sequence."""
    with without_cudnn():
        return model(
            input_ids=tokens[None],
            position_ids=packing.positions[None],
            logits_to_keep=wanted,
            use_cache=False,
            packing=packing,
        ).logits[0]


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, *, packing: Packing, **kwargs: Any
) -> tuple[Tensor, None]:
    scale = kwargs.get("scaling") or query.shape[-1] ** -0.5
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
    return packing.attend(module.layer_idx, query, key, value, scale, kwargs.get("sliding_window"))[None], None


AttentionInterface.register(NAME, _attend)

"""Attention for a packed batch, registered with transformers.

The model sees the new tokens of all requests as one sequence, so no other layer computes on padding, and prefill shares
a pass with decoding. Only attention needs to know which token belongs to which request.
"""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import AttentionInterface

NAME = "acts_packed"


class Packing:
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


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, *, packing: Packing, **kwargs: Any
) -> tuple[Tensor, None]:
    scale, window = kwargs.get("scaling"), kwargs.get("sliding_window")
    keys, values = packing.cache[:, module.layer_idx].unbind(1)
    keys[packing.rows, :, packing.positions] = key[0].transpose(0, 1)
    values[packing.rows, :, packing.positions] = value[0].transpose(0, 1)
    queries = query[0].transpose(0, 1)  # [token, head, dimension]

    # Each row's last token. The heads that share a key head pose as its queries, so no key is copied.
    lasts = queries[packing.last].unflatten(1, (keys.shape[1], -1))
    parts = []
    for rows in packing.groups:
        width = max(packing.lengths[rows])
        mask = packing.mask(("last", rows.start), packing.last[rows], width, window)[:, None, None]
        parts.append(sdpa(lasts[rows], keys[rows, :, :width], values[rows, :, :width], mask, scale=scale))
    output = torch.empty(queries.shape, dtype=query.dtype, device=query.device)
    output[packing.last] = torch.cat(parts).flatten(1, 2)

    for row, span in packing.prefills:
        width = packing.lengths[row]
        mask = packing.mask(("prefill", row), span, width, window)
        seen = keys[row : row + 1, :, :width], values[row : row + 1, :, :width]
        output[span] = sdpa(query[:, :, span], *seen, mask, scale=scale, enable_gqa=True)[0].transpose(0, 1)
    return output[None], None


AttentionInterface.register(NAME, _attend)

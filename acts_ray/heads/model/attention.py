"""Attention over a shared prefix and each sequence's own tokens, registered with transformers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import AttentionInterface

from acts_ray.heads.model.step import Row, Step

NAME = "acts_heads"
OBSERVED = 256  # an observer sees at most this many of a query's last tokens, which bounds its memory


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, *, step: Step, **kwargs: Any
) -> tuple[Tensor, None]:
    layer, window = module.layer_idx, kwargs.get("sliding_window")
    scale = kwargs.get("scaling") or query.shape[-1] ** -0.5
    new = torch.cat([key, value])  # [key or value, head, token, dimension]
    output = query.new_empty(query.shape[2], query.shape[1], query.shape[3])
    for row in step.starting:
        span = slice(step.ends[row] - len(row.new), step.ends[row])
        output[span] = _start(step, row, layer, query[:, :, span], new[:, :, span], scale, window)
    if step.decoding:
        _decode(step, layer, query[0].transpose(0, 1), new, scale, window, output)
    return output[None], None


def _start(step: Step, row: Row, layer: int, query: Tensor, new: Tensor, scale: float, window: int | None) -> Tensor:
    count, before = len(row.new), row.prefix.length
    if row.fills:
        row.fills.layers.append(new.contiguous())
    else:
        step.cache[layer][:, row.slot, :, :count] = new
    keys, values = (torch.cat([row.prefix.layers[layer], new], 2) if before else new).split(1)
    if not before and not row.observer and count <= (window or count):
        return sdpa(query, keys, values, is_causal=True, scale=scale, enable_gqa=True)[0].transpose(0, 1)
    if (name := (before, count, window, query.device)) not in step.masks:
        positions = torch.arange(before, before + count, device=query.device)
        step.masks[name] = _mask(positions, before + count, window, query.dtype)
    mask = step.masks[name]
    if row.observer:
        grouped = query[0, :, -OBSERVED:].float().unflatten(0, (keys.shape[1], -1))
        scores = (grouped @ keys[0, :, None].float().mT).flatten(0, 1)
        row.observer(layer, (scores * scale + mask[-OBSERVED:]).softmax(-1))
    return sdpa(query, keys, values, mask, scale=scale, enable_gqa=True)[0].transpose(0, 1)


def _decode(
    step: Step, layer: int, queries: Tensor, new: Tensor, scale: float, window: int | None, output: Tensor
) -> None:
    """A prefix is read once for all its rows. The heads that share a key head pose as its queries."""
    at, cache = step.on(new.device), step.cache[layer]
    cache[:, at.slots, :, at.offsets] = new[:, :, at.decoding].permute(2, 0, 1, 3)
    keys, values = cache[:, : step.height, :, : step.width]
    by_slot = queries.new_zeros(step.height, *queries.shape[1:])
    by_slot[at.slots] = queries[at.decoding] * scale
    by_slot = by_slot.unflatten(1, (keys.shape[1], -1))  # [slot, key head, its query heads, dimension]
    own, from_prefix = by_slot @ keys.mT, torch.zeros_like(by_slot)
    for prefix, slots, positions in at.groups:
        if (name := (prefix, window, new.device)) not in step.masks:
            step.masks[name] = _mask(positions, prefix.length + step.width, window, new.dtype)[:, None, None]
        shared = prefix.layers[layer] if prefix.length else new[:, :, :0]
        scores = torch.cat([torch.einsum("rhgd,hpd->rhgp", by_slot[slots], shared[0]), own[slots]], -1)
        weights = (scores + step.masks[name]).softmax(-1)
        from_prefix[slots] = torch.einsum("rhgp,hpd->rhgd", weights[..., : prefix.length], shared[1])
        own[slots] = weights[..., prefix.length :]
    output[at.decoding] = (from_prefix + own @ values)[at.slots].flatten(1, 2)


def _mask(positions: Tensor, width: int, window: int | None, dtype: torch.dtype) -> Tensor:
    distance = positions[:, None] - torch.arange(width, device=positions.device)
    hidden = (distance < 0) | (distance >= window) if window else distance < 0
    return torch.zeros(hidden.shape, dtype=dtype, device=positions.device).masked_fill(hidden, -torch.inf)


AttentionInterface.register(NAME, _attend)

"""Attention over a shared prefix and each sequence's own tokens, registered with transformers."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from acts_ray.engines.torch.attention import grouped
from acts_ray.heads.model.step import Bundle, Step

NAME = "acts_heads"
OBSERVED = 256  # an observer sees at most this many of a query's last tokens, which bounds its memory


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, *, step: Step, **kwargs: Any
) -> tuple[Tensor, None]:
    layer, window = module.layer_idx, kwargs.get("sliding_window")
    scale = kwargs.get("scaling") or query.shape[-1] ** -0.5
    new = torch.cat([key, value])  # [key or value, head, token, dimension]
    queries, at = query[0].transpose(0, 1), step.on(query.device)
    tokens, slots, offsets = at.stored
    step.cache[layer][:, slots, :, offsets] = new[:, :, tokens].permute(2, 0, 1, 3)
    output = query.new_empty(queries.shape)
    for bundle in at.bundles:
        own = bundle.tokens
        output[own] = _start(step, bundle, layer, queries[own], new[:, :, own], scale, window)
    if step.decoding:
        _decode(step, layer, queries, new, scale, window, output)
    return output[None], None


def _start(
    step: Step, bundle: Bundle, layer: int, queries: Tensor, new: Tensor, scale: float, window: int | None
) -> Tensor:
    row, count = bundle.rows[0], len(queries)
    if row.fills:
        row.fills.layers.append(new)
    keys, values = torch.cat([row.prefix.layers[layer], new], 2) if row.prefix.length else new
    if len(bundle.rows) == 1 and not row.prefix.length and not row.observer and count <= (window or count):
        return grouped(queries, keys, values, None, scale)
    if (name := (row, window, new.device)) not in step.masks:
        step.masks[name] = _bundle_mask(bundle.positions, row.prefix.length, window, new.dtype)
    mask = step.masks[name]
    if row.observer:
        by_key_head = queries[-OBSERVED:].transpose(0, 1).float().unflatten(0, (len(keys), -1))
        scores = (by_key_head @ keys[:, None].float().mT).flatten(0, 1)
        row.observer(layer, (scores * scale + mask[-OBSERVED:]).softmax(-1))
    return grouped(queries, keys, values, mask, scale)


def _decode(
    step: Step, layer: int, queries: Tensor, new: Tensor, scale: float, window: int | None, output: Tensor
) -> None:
    """A prefix is read once for all its rows. The heads that share a key head pose as its queries."""
    at, cache = step.on(new.device), step.cache[layer]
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


def _bundle_mask(positions: Tensor, before: int, window: int | None, dtype: torch.dtype) -> Tensor:
    """Let each token see the prefix, which has `before` tokens, and its own row among those that follow it."""
    places = torch.arange(len(positions), device=positions.device)
    firsts = places - (positions - before)  # where each token's row starts
    own = _mask(places, len(places), window, dtype).masked_fill(places < firsts[:, None], -torch.inf)
    return torch.cat([_mask(positions, before, window, dtype), own], 1)


def _mask(positions: Tensor, width: int, window: int | None, dtype: torch.dtype) -> Tensor:
    distance = positions[:, None] - torch.arange(width, device=positions.device)
    hidden = (distance < 0) | (distance >= window) if window else distance < 0
    return torch.zeros(hidden.shape, dtype=dtype, device=positions.device).masked_fill(hidden, -torch.inf)


AttentionInterface.register(NAME, _attend)

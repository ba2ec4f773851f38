"""Attention for an NVIDIA GPU in half precision: FlashAttention reads the cache in place.

It takes each row's length from a tensor, so a step's shapes depend on its number of tokens alone.
"""

from collections.abc import Sequence
from itertools import accumulate, product
from typing import NamedTuple

import torch
from torch import Tensor

from acts_ray.engines.torch.attention import MaskedPacking, without_cudnn
from acts_ray.engines.torch.cache import KvCache
from acts_ray.support.errors import describe
from acts_ray.support.progress import note


class _Spans(NamedTuple):
    """Runs of tokens that one call attends from. Each run is of one row."""

    tokens: Tensor | slice  # their places in the packed sequence
    bounds: Tensor  # where each run starts among those, and where the last ends
    longest: int
    starts: Tensor  # of each run's row, in a layer's keys
    lengths: Tensor  # of each run's row, up to the run's end


class FlashPacking:
    """Each of `runs` is attended from as a whole. With none, every token is a run of its own."""

    def __init__(self, cache: Tensor, rows: Tensor, positions: Tensor, runs: Sequence[range] = ()) -> None:
        self.positions, self._context = positions, cache.shape[-2]
        self._layers = cache.permute(1, 2, 0, 4, 3, 5).flatten(2, 3)  # [layer, key or value, slot, head, dimension]
        self._slots = rows * self._context + positions
        if runs:
            # Single tokens have a call of their own, since the kernel has a faster way for them.
            kinds = [run for run in runs if len(run) == 1], [run for run in runs if len(run) > 1]
            self._calls = [self._of_runs(kind) for kind in kinds if kind]
        else:
            bounds = torch.arange(len(rows) + 1, device=rows.device)
            self._calls = [self._spans(slice(None), bounds, 1, slice(None))]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        keys, values = self._layers[layer]
        keys[self._slots], values[self._slots] = key, value

        def flash(spans: _Spans) -> Tensor:
            return torch.ops.aten._flash_attention_forward(
                query[spans.tokens],
                keys,
                values,
                spans.bounds,
                spans.starts,
                spans.longest,
                self._context,
                dropout_p=0.0,
                is_causal=True,
                return_debug_mask=False,
                scale=scale,
                window_size_left=window - 1 if window else None,
                seqused_k=spans.lengths,
            )[0]

        if len(self._calls) == 1:
            return flash(self._calls[0])
        output = query.new_empty(query.shape)
        for spans in self._calls:
            output[spans.tokens] = flash(spans)
        return output

    def _of_runs(self, runs: Sequence[range]) -> _Spans:
        tokens = torch.tensor([place for run in runs for place in run], device=self._slots.device)
        bounds = torch.tensor([0, *accumulate(map(len, runs))], device=self._slots.device)
        return self._spans(tokens, bounds, max(map(len, runs)), tokens[bounds[1:] - 1])

    def _spans(self, tokens: Tensor | slice, bounds: Tensor, longest: int, lasts: Tensor | slice) -> _Spans:
        positions = self.positions[lasts]
        # The kernel asks for one more start than there are runs, and given their lengths, makes no use of it.
        starts = torch.nn.functional.pad(self._slots[lasts] - positions, (0, 1))
        return _Spans(tokens, bounds.int(), longest, starts.int(), positions.int() + 1)


def has_flash(device: torch.device, dtype: torch.dtype, dimension: int) -> bool:
    """Say whether FlashAttention runs on heads of that many dimensions, and is right."""
    if device.type != "cuda" or dtype.itemsize != 2 or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    if reason := fault(device, dtype, dimension):
        note(f"warning: the torch engine will be slower, since FlashAttention {reason}")
    return not reason


def fault(device: torch.device, dtype: torch.dtype, dimension: int) -> str | None:
    """Try the kernel against masked attention. It is private to torch, and another build could ignore an argument."""
    noise = torch.Generator(device).manual_seed(0)
    done, new, runs = [300, 0, 70, 2], [1, 5, 3, 1], [range(1), range(1, 6), range(6, 9), range(9, 10)]
    cache = KvCache(len(new), (1, 2, 2, 512, dimension), 0, dtype, device, by_position=True).rows
    query, key, value = (cache.new_empty(sum(new), heads, dimension).normal_(generator=noise) for heads in (4, 2, 2))
    for window, its_runs in product((None, 3), ((), runs)):
        masked = MaskedPacking(cache.normal_(generator=noise).float(), done, new)
        with without_cudnn():
            expected = masked.attend(0, query.float(), key.float(), value.float(), 0.1, window)
        packing = FlashPacking(cache, masked.rows, masked.positions, its_runs)
        try:
            found = packing.attend(0, query, key, value, 0.1, window)
        except RuntimeError as error:
            return f"cannot run here: {describe(error)}"
        if not torch.allclose(found.float(), expected, rtol=0, atol=0.05):
            return "gives wrong results here"
    return None

"""The trial of FlashAttention at loading. On a CPU, a loop stands in for the kernel, behind the schema of torch."""

import pytest
import torch

from acts_ray.engines.torch.flash import fault
from devices import needs_flash

CPU = torch.device("cpu")


def stand_in(ignored):
    def kernel(query, keys, values, bounds, starts, longest, context, dropout, is_causal, debug, **given):
        given.pop(ignored, None)
        output = torch.empty_like(query)
        for run, length in enumerate(given.get("seqused_k", [context] * (len(bounds) - 1))):
            own, row = slice(*bounds[run : run + 2]), slice(starts[run], starts[run] + length)
            assert len(query[own]) <= longest
            key, value = (
                each[row].float().repeat_interleave(query.shape[1] // keys.shape[1], 1) for each in (keys, values)
            )
            distance = torch.arange(length - len(query[own]), length)[:, None] - torch.arange(length)
            hidden = (distance < 0) & is_causal | (distance > given.get("window_size_left", context))
            scores = torch.einsum("qhd,khd->hqk", query[own].float(), key) * given.get("scale", key.shape[-1] ** -0.5)
            output[own] = torch.einsum("hqk,khd->qhd", scores.masked_fill(hidden, -torch.inf).softmax(-1), value)
        return output, *[torch.empty(0)] * 4

    return kernel


@pytest.mark.parametrize("ignored", [None, "seqused_k", "window_size_left", "scale"])
def test_only_a_kernel_that_heeds_every_argument_passes(ignored):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", stand_in(ignored), "CPU")
        assert fault(CPU, torch.bfloat16, 16) == (ignored and "gives wrong results here")


def test_a_missing_kernel_is_a_fault_and_not_a_crash():
    assert fault(CPU, torch.bfloat16, 16).startswith("cannot run here")


@needs_flash
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_the_real_kernel_passes_at_the_sizes_that_it_has(dtype):
    faults = {size: fault(torch.device("cuda"), dtype, size) for size in (8, 64, 80, 96, 128, 256, 512)}
    assert faults.pop(512).startswith("cannot run here")
    assert not any(faults.values())

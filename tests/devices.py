"""The devices that tests of tensor code run on. Without a GPU, those on CUDA are skipped."""

import pytest
import torch

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
needs_flash = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0), reason="no GPU has FlashAttention"
)
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
BEST = "cuda" if torch.cuda.is_available() else "cpu"

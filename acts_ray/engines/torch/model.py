"""Puts a transformers model on its device."""

from functools import partial
from typing import Any

import psutil
import torch
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from acts_ray.engines.spec import EngineSpec

_USUAL_ROWS = 32
_PLAIN_NORMS = frozenset(
    f"{family}RMSNorm"
    for family in ("Granite", "Llama", "Mistral", "Mixtral", "Olmo2", "Phi3", "Qwen2", "Qwen3", "Qwen3Moe", "SmolLM3")
)


def load_model(spec: EngineSpec, attention: str) -> Any:
    """With several GPUs, each gets whole layers."""
    logging.disable_progress_bar()
    device = device_of(spec)
    torch.cuda.empty_cache()  # or weights could be cut from an earlier model's cache, and keep all of it
    model = AutoModelForCausalLM.from_pretrained(
        spec.id,
        revision=spec.revision,
        dtype=getattr(torch, spec.dtype),
        device_map="balanced" if spec.gpus > 1 and device.type == "cuda" else device,
        attn_implementation=attention,
        trust_remote_code=spec.trust_remote_code,
    ).eval()
    for module in model.modules():
        if device.type == "cpu" and type(module) is torch.nn.Linear:
            module.forward = partial(_weight_first, module)  # type: ignore[method-assign]
        elif device.type == "cuda" and spec.gpus <= 1 and type(module).__name__ in _PLAIN_NORMS:
            # One kernel does the work of eight. With several GPUs, `forward` also moves its input, and must stay.
            weight, epsilon = module.weight, module.variance_epsilon
            module.forward = partial(torch.rms_norm, normalized_shape=weight.shape, weight=weight, eps=epsilon)
    return model


def pack_weights(model: Any) -> None:
    """Lay float32 weights out for oneDNN, which on an x86 CPU is up to twice as fast at the few rows of a step."""
    if model.dtype != torch.float32 or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.is_cpu:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            layer.forward = partial(_packed_product, packed, layer.bias)  # type: ignore[method-assign]
            # Two copies may not fit. A model can still ask for the weight's type, and cannot compute with it unnoticed.
            layer.weight = torch.nn.Parameter(torch.tensor(torch.nan).expand_as(layer.weight), requires_grad=False)


def device_of(spec: EngineSpec) -> torch.device:
    if "device" in spec.options:
        return torch.device(spec.options["device"])
    return torch.device("cuda" if spec.gpus else "mps" if torch.backends.mps.is_available() else "cpu")


def cache_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available // 2
    torch.cuda.empty_cache()  # what torch has freed does not count as free until then
    return int(0.75 * torch.cuda.mem_get_info(device)[0])


def _weight_first(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """The same product as `layer` makes. At the few rows of a decode step, MKL is much faster in this order."""
    outputs = (layer.weight @ inputs.flatten(0, -2).T).T.contiguous().unflatten(0, inputs.shape[:-1])
    return outputs if layer.bias is None else outputs + layer.bias


def _packed_product(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

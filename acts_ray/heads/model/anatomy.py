"""Where each architecture keeps its heads. Imports no torch, so that planning can use it."""

from typing import Any, NamedTuple


class Anatomy(NamedTuple):
    blocks: str  # the list of layers
    projection: str  # in a layer: the output projection, whose input is the heads side by side
    mlp: str = "mlp"


_LLAMA = Anatomy("model.layers", "self_attn.o_proj")

# In each, the projection's output goes straight into the residual sum, and each is tested against its own plain pass.
# Gemma 3 and OLMo 2 normalise that output first, so their heads make no separate contributions.
ANATOMIES = {
    "gpt2": Anatomy("transformer.h", "attn.c_proj"),
    **dict.fromkeys(("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "smollm3"), _LLAMA),
}


class Shape(NamedTuple):
    layers: int
    heads: int  # in a layer; with grouped-query attention, the query heads
    key_heads: int
    head_size: int
    hidden_size: int

    @classmethod
    def of(cls, config: Any) -> "Shape":
        heads, hidden = config.num_attention_heads, config.hidden_size
        key_heads = getattr(config, "num_key_value_heads", None) or heads
        return cls(
            config.num_hidden_layers, heads, key_heads, getattr(config, "head_dim", None) or hidden // heads, hidden
        )


class Edit(NamedTuple):
    """The parts of a model that an intervention replaces or zeroes."""

    heads: tuple[tuple[int, int], ...] = ()  # layer, head
    mlp: tuple[tuple[int, int], ...] = ()  # layer, dimension of the MLP's output


def refusal(config: Any) -> str | None:
    """Why the heads of a model cannot be studied, if they cannot."""
    if config.model_type not in ANATOMIES:
        return f"its architecture is {config.model_type}, and heads can be studied in {', '.join(sorted(ANATOMIES))}"
    if getattr(config, "quantization_config", None):
        return "its weights are quantised; use the checkpoint that they were made from"
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    if rope in ("dynamic", "longrope"):
        return f"its {rope} position scaling changes with the longest sequence in a batch"
    return None

"""Tiny random models, and a slow reference that shares no code with `acts_ray.heads`: one sequence, no cache."""

from contextlib import ExitStack
from copy import deepcopy

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from acts_ray.engines.spec import EngineSpec
from acts_ray.heads.model.loader import load_batcher
from devices import BEST

LAYERS, HEADS, HIDDEN, VOCABULARY = 4, 4, 32, 96
_OWN = {
    "llama": {"attention_bias": True},
    "mistral": {"sliding_window": 9},
    "mixtral": {"num_local_experts": 3},
    "qwen2": {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 2},
    "qwen3": {"head_dim": 12},  # so that the heads together are wider than the residual stream
    "qwen3_moe": {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
}


def tiny_model(model_type, vocabulary=VOCABULARY, **changes):
    torch.manual_seed(0)
    settings = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "hidden_size": HIDDEN}
    settings |= {"vocab_size": vocabulary, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    settings |= {"initializer_range": 0.3, "intermediate_size": 48, "tie_word_embeddings": False}
    settings |= {} if model_type.startswith("gpt") else {"num_key_value_heads": 2}
    config = AutoConfig.for_model(model_type, **settings | _OWN.get(model_type, {}) | changes)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval().requires_grad_(False)
    for name, weights in model.named_parameters():
        if name.endswith("bias"):
            weights.normal_(std=0.3)  # they start at zero, which would hide one that is miscounted
    return model


def tokens(count, seed):
    return tuple(torch.randint(3, VOCABULARY, (count,), generator=torch.Generator().manual_seed(seed)).tolist())


def batcher_of(folder, slots=16, context=160):
    """It is on a GPU if there is one. The reference stays on the CPU."""
    options = {"device": BEST}
    return load_batcher(
        EngineSpec(engine="torch", id=str(folder), dtype="float32", context=context, max_batch=slots, options=options),
        context,
    )


class Reference:
    def __init__(self, model):
        self.model, self.gpt2 = model, model.config.model_type == "gpt2"
        self.blocks = model.transformer.h if self.gpt2 else model.model.layers
        self.attentions = [block.attn if self.gpt2 else block.self_attn for block in self.blocks]
        self.projections = [each.c_proj if self.gpt2 else each.o_proj for each in self.attentions]

    def columns(self, layer):
        """The output projection as [hidden dimension, head, head dimension]; a view."""
        weight = self.projections[layer].weight
        return (weight.T if self.gpt2 else weight).unflatten(1, (HEADS, -1))

    def without(self, heads):
        other = Reference(deepcopy(self.model))
        for layer, head in heads:
            other.columns(layer)[:, head] = 0
        return other

    def run(self, sequence, change=lambda found, layer, site, output: None):
        """`change` may alter a block's output in place. Contributions are [token, head, hidden dimension]."""
        found = {"inputs": {}, "contributions": {}, "attention": {}, "mlp": {}}

        def split(layer, inputs):
            found["inputs"][layer] = inputs[0]
            heads = inputs[0].unflatten(1, (HEADS, -1))
            found["contributions"][layer] = torch.einsum("thd,ohd->tho", heads, self.columns(layer))

        def keep(layer, site, output):
            found[site][layer] = output[0].clone()
            change(found, layer, site, output[0])

        with ExitStack() as hooks:
            for n, block in enumerate(self.blocks):
                for hook in (
                    self.projections[n].register_forward_pre_hook(lambda _, given, n=n: split(n, given[0])),
                    self.attentions[n].register_forward_hook(lambda _, __, out, n=n: keep(n, "attention", out[0])),
                    block.mlp.register_forward_hook(lambda _, __, out, n=n: keep(n, "mlp", out)),
                ):
                    hooks.enter_context(hook)
            output = self.model(torch.tensor([sequence]), use_cache=False, output_attentions=True)
        return found | {"next": output.logits[0, -1].argmax().item(), "weights": torch.cat(output.attentions)}

    def decode(self, prompt, count, change=lambda reply: lambda *_: None):
        """The greedy reply, and each head's mean norm at the positions that produced it."""
        reply, norms = [], []
        for _ in range(count):
            found = self.run([*prompt.prefix, *prompt.query, *reply], change(reply))
            reply.append(found["next"])
            norms.append(torch.stack([each[-1].norm(dim=-1) for each in found["contributions"].values()]))
        return reply, torch.stack(norms).mean(0)

    def patch(self, prompt, donor, edit, count, shared=None):
        """Swaps whole contributions after the projection, at the last `shared` tokens of the query and all later."""

        def change(reply):
            source = self.run([*donor.prefix, *donor.query, *reply])
            last = slice(-(shared or len(prompt.query)) - len(reply), None)

            def swap(found, layer, site, output):
                for its_layer, index in edit.heads if site == "attention" else edit.mlp:
                    if its_layer == layer and site == "mlp":
                        output[last, index] = source["mlp"][layer][last, index]
                    elif its_layer == layer:
                        theirs, ours = (each["contributions"][layer][last, index] for each in (source, found))
                        output[last] += theirs - ours
                        ours.copy_(theirs)

            return swap

        return self.decode(prompt, count, change)

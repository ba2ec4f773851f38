"""The torch engine on tiny random models of every architecture that it accepts, and its sampler."""

from array import array
from collections import defaultdict

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from acts_ray.engines.base import Request
from acts_ray.engines.spec import TORCH_MODEL_TYPES, EngineSpec
from acts_ray.engines.torch.engine import TorchEngine
from acts_ray.engines.torch.sampler import sample
from acts_ray.formats.sampling import Sampling
from real_model import plain_logprobs

SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4}
COMMON = {"initializer_range": 0.3, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "intermediate_size": 48}
WINDOWED = {"sliding_window": 7, "layer_types": ["sliding_attention", "full_attention"] * 2}
OWN = {
    "gemma3_text": {"head_dim": 16, **WINDOWED},
    "mistral": {"sliding_window": 7},
    "mixtral": {"sliding_window": 7},
    "phi3": {"sliding_window": 7},
    "qwen2": {"use_sliding_window": True, **WINDOWED},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "granite": {"logits_scaling": 2.0, "attention_multiplier": 0.2},
}


@pytest.mark.parametrize("model_type", sorted(TORCH_MODEL_TYPES))
def test_batching_chunking_and_reuse_match_a_plain_forward_pass(model_type, tmp_path):
    torch.manual_seed(0)
    grouped = {} if model_type.startswith("gpt") else {"num_key_value_heads": 2}
    config = AutoConfig.for_model(model_type, **SIZES, **COMMON, **grouped, **OWN.get(model_type, {}))
    reference = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    reference.save_pretrained(tmp_path)
    engine = TorchEngine(
        EngineSpec(
            engine="torch", id=str(tmp_path), dtype="float32", context=128, max_batch=6, options={"device": "cpu"}
        )
    )
    engine._step_tokens = 24
    engine._cache.rows.fill_(torch.nan)  # what uninitialised memory may hold

    shared = torch.randint(64, (50,)).tolist()
    prompts = [shared[: torch.randint(50, ()).item()] + torch.randint(64, (1 + n,)).tolist() for n in range(14)]
    prompts += [shared, shared]
    for n, prompt in enumerate(prompts):
        engine.add(Request(n, array("i", prompt), len(prompt), n, 0, 1 + n % 9, Sampling(), (3, 4), frozenset()))
    outputs, chunks = defaultdict(list), [chunk for _ in range(100) for chunk in engine.step(0.0)]
    for chunk in chunks:
        outputs[chunk.request] += zip(chunk.tokens, chunk.logprobs, chunk.watched, strict=True)

    assert sum(chunk.cached for chunk in chunks) > 200
    for n, prompt in enumerate(prompts):
        assert len(outputs[n]) == 1 + n % 9
        expected = plain_logprobs(reference, prompt + [token for token, _, _ in outputs[n]])[len(prompt) - 1 :]
        for row, (token, logprob, watched) in zip(expected, outputs[n], strict=False):
            assert [logprob, *watched] == pytest.approx([row[token].item(), *row[3:5].exp().tolist()], abs=1e-3)


@pytest.mark.parametrize(
    ("sampling", "weights"),
    [
        (Sampling(), [0.1, 0.4, 0.05, 0.3, 0.15]),
        (Sampling(0.0), [0, 1, 0, 0, 0]),
        (Sampling(0.5), [0.01, 0.16, 0.0025, 0.09, 0.0225]),
        (Sampling(top_k=2), [0, 0.4, 0, 0.3, 0]),
        (Sampling(top_p=0.75), [0, 0.4, 0, 0.3, 0.15]),
        (Sampling(top_p=0.8, top_k=3), [0, 0.4, 0, 0.3, 0]),  # top-p is taken of what top-k leaves
        (Sampling(min_p=0.2), [0.1, 0.4, 0, 0.3, 0.15]),
    ],
)
def test_the_sampler_draws_from_the_right_distribution(sampling, weights):
    logprobs = torch.tensor([0.1, 0.4, 0.05, 0.3, 0.15]).log().repeat(1000, 1)
    drawn = sample(logprobs, sampling, [(n + 0.5) / 1000 for n in range(1000)])
    assert (drawn.bincount(minlength=5) / 1000).tolist() == pytest.approx([w / sum(weights) for w in weights], abs=2e-3)


def test_top_p_reaches_as_far_into_a_flat_distribution_as_it_must():
    logprobs = torch.linspace(0, -1, 5000).log_softmax(-1)
    last_kept = int((logprobs.exp().cumsum(0) < 0.9).sum())
    assert sample(logprobs[None], Sampling(top_p=0.9), [1 - 1e-6]).item() == pytest.approx(last_kept, abs=1)

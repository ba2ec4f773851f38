"""The torch engine on tiny random models of every architecture that it accepts, and its sampler."""

from array import array
from dataclasses import replace
from math import log

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForCausalLM

from acts_ray.engines.base import Request
from acts_ray.engines.spec import TORCH_MODEL_TYPES, EngineSpec
from acts_ray.engines.torch.engine import TorchEngine
from acts_ray.engines.torch.graphs import GraphPass
from acts_ray.engines.torch.sampler import penalise, sample
from acts_ray.formats.sampling import Sampling
from devices import DEVICES, needs_flash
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


def saved_model(model_type, folder, **changes):
    torch.manual_seed(0)
    grouped = {} if model_type.startswith("gpt") else {"num_key_value_heads": 2}
    config = AutoConfig.for_model(model_type, **SIZES | COMMON | grouped | OWN.get(model_type, {}) | changes)
    reference = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for name, weights in reference.named_parameters():
        if "norm" in name:
            weights.data += 0.2 * torch.randn_like(weights)  # they start alike, which would hide one that is left out
    reference.half().float().save_pretrained(folder)  # so that half precision has the same weights
    return AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")


def engine_of(folder, device, dtype="float32", **changes):
    spec = EngineSpec(engine="torch", id=str(folder), dtype=dtype, context=128, max_batch=6, options={"device": device})
    return TorchEngine(replace(spec, **changes))


def decode(engine, scale=1):
    """Prompts that overlap and come in chunks, their replies, and the log-probabilities that the engine reports."""
    engine._step_tokens = 24 * scale
    engine._cache.rows.fill_(torch.nan)  # what uninitialised memory may hold
    shared = torch.randint(64, (50 * scale,)).tolist()
    prompts = [shared[: torch.randint(len(shared), ())] + torch.randint(64, (1 + n,)).tolist() for n in range(14)]
    prompts += [shared, shared]
    for n, prompt in enumerate(prompts):
        engine.add(Request(n, array("i", prompt), len(prompt), n, 0, 1 + n % 9, Sampling(), (3, 4), frozenset()))
    replies, found = [[] for _ in prompts], [[] for _ in prompts]
    chunks = [chunk for _ in range(100) for chunk in engine.step(0.0)]
    for chunk in chunks:
        replies[chunk.request] += chunk.tokens
        found[chunk.request].append([*chunk.logprobs, *map(log, *chunk.watched)])
    assert sum(chunk.cached for chunk in chunks) > 200 * scale
    assert [len(reply) for reply in replies] == [1 + n % 9 for n in range(len(prompts))]
    return prompts, replies, torch.cat([torch.tensor(rows) for rows in found])


def expected(reference, prompts, replies):
    rows = []
    for prompt, reply in zip(prompts, replies, strict=True):
        logprobs = plain_logprobs(reference, prompt + reply)[len(prompt) - 1 : -1]
        rows += [row[[token, 3, 4]] for row, token in zip(logprobs, reply, strict=True)]
    return torch.stack(rows)


def assert_within_rounding(engine, folder, scale=1):
    """The yardstick is how far half precision moves transformers' own pass."""
    assert isinstance(engine._pass, GraphPass)
    *texts, found = decode(engine, scale)
    exact, rounded = (
        expected(AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, attn_implementation="eager"), *texts)
        for dtype in ("float32", "float16")
    )
    shares = torch.tensor([0.5, 0.9])  # rounding may send a few tokens to another expert
    assert ((found - exact).abs().quantile(shares) < 2 * (rounded - exact).abs().quantile(shares)).all()
    assert hasattr(engine._pass._model.config, "num_experts_per_tok") or (found - exact).abs().max() < 0.2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model_type", sorted(TORCH_MODEL_TYPES))
def test_batching_chunking_and_reuse_match_a_plain_forward_pass(model_type, device, tmp_path):
    reference = saved_model(model_type, tmp_path)
    *texts, found = decode(engine_of(tmp_path, device))
    assert_close(found, expected(reference, *texts), rtol=0, atol=1e-3)


@needs_flash
@pytest.mark.parametrize("graphs", [True, False], ids=["graphs", "no graphs"])
@pytest.mark.parametrize("model_type", sorted(TORCH_MODEL_TYPES))
def test_flash_attention_matches_it_within_half_precision(model_type, graphs, tmp_path):
    saved_model(model_type, tmp_path)
    engine = engine_of(tmp_path, "cuda", "float16")
    engine._pass._graph_tokens *= graphs
    assert_within_rounding(engine, tmp_path)
    assert bool(engine._pass._graphs) == (graphs and model_type not in ("mixtral", "qwen3_moe"))


@needs_flash
def test_rows_that_span_many_of_the_kernels_blocks_match_it_too(tmp_path):
    saved_model("qwen3", tmp_path, head_dim=128, use_sliding_window=True, **WINDOWED | {"sliding_window": 300})
    assert_within_rounding(engine_of(tmp_path, "cuda", "float16", context=2048), tmp_path, scale=30)


@pytest.mark.parametrize("device", DEVICES)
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
def test_the_sampler_draws_from_the_right_distribution(sampling, weights, device):
    logprobs = torch.tensor([0.1, 0.4, 0.05, 0.3, 0.15], device=device).log().repeat(1000, 1)
    drawn = sample(logprobs, sampling, [(n + 0.5) / 1000 for n in range(1000)])
    assert (drawn.bincount(minlength=5) / 1000).tolist() == pytest.approx([w / sum(weights) for w in weights], abs=2e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_no_draw_at_the_edge_of_a_tokens_share_gives_an_impossible_token(device):
    torch.manual_seed(0)
    for _ in range(10):
        logits = torch.full((1, 150_000), -torch.inf, device=device)
        logits[0, torch.randperm(2000)[:20]] = torch.randn(20, device=device)
        sums = logits.softmax(-1).cumsum(-1)[0]
        for draw in (sums.unique() / sums[-1]).clamp(2**-21, 1 - 2**-21).tolist():
            assert logits[0, sample(logits, Sampling(), [draw])].isfinite()


def test_top_p_reaches_as_far_into_a_flat_distribution_as_it_must():
    logprobs = torch.linspace(0, -1, 5000).log_softmax(-1)
    last_kept = int((logprobs.exp().cumsum(0) < 0.9).sum())
    assert sample(logprobs[None], Sampling(top_p=0.9), [1 - 1e-6]).item() == pytest.approx(last_kept, abs=1)


@pytest.mark.parametrize("device", DEVICES)
def test_each_row_is_penalised_once_for_each_of_its_own_tokens(device):
    logits = torch.tensor([[4.0, -4.0, 4.0, 4.0]] * 3, device=device)
    contexts = [(array("i", [0, 1, 1, 2, 2]), 3), (array("i", [3]), 1), (array("i", [1, 1]), 1)]
    penalise(logits, Sampling(presence_penalty=0.5, repetition_penalty=2.0), contexts)
    assert logits.tolist() == [[2, -8, 1.5, 4], [4, -4, 4, 2], [4, -8.5, 4, 4]]

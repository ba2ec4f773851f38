"""The torch engine's steps at a full batch, against transformers' `generate` and against the device's own limits.

python benchmarks/torch_steps.py build/random-8b [--cases 128x128 32x4096] [--gpus 0]

A case is a batch and the tokens of each prompt. The prompts are random and share nothing, and every reply is as long.
A decoding step must read the weights and the cache once, so its floor is their size over the speed of a large copy.
A prefill's floor is the arithmetic of its layers' weights over the speed of a large product. The model must be dense.
"""

import argparse
from array import array
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM

from acts_ray.engines.base import Request
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.torch.engine import TorchEngine
from acts_ray.engines.torch.model import device_of
from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.heads.model.anatomy import Shape

STEPS = 24  # that are timed
SAMPLINGS = {
    "top-k and top-p": Sampling(0.6, 0.95, 20),
    "top-p alone": Sampling(0.6, 0.95),
    "with a penalty": Sampling(0.6, 0.95, 20, presence_penalty=1.5),
}


class Times(NamedTuple):
    prefill: float  # seconds until every prompt has its first token
    step: float


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter() - start


def ceilings(device: torch.device, dtype: torch.dtype) -> tuple[float, float]:
    """Give the bytes that the device moves in a second, and its floating-point operations."""
    side = 8192 if device.type == "cuda" else 512
    source, target = torch.randn(2, 8, side, side, dtype=dtype, device=device)
    copy = min(seconds(lambda: target.copy_(source)) for _ in range(5))
    product = min(seconds(lambda: source[0] @ source[1]) for _ in range(5))
    return 2 * source.nbytes / copy, 2 * side**3 / product


def ours(engine: TorchEngine, prompts: list[list[int]], sampling: Sampling) -> Times:
    engine.forget()
    for n, prompt in enumerate(prompts):
        engine.add(
            Request(n, array("i", prompt), len(prompt), n, 0, len(prompts) + 2 * STEPS, sampling, (0,), frozenset())
        )
    start = perf_counter()
    while len(engine.step(0.0)) < len(prompts):
        pass
    times = Times(perf_counter() - start, median(seconds(partial(engine.step, 0.0)) for _ in range(STEPS)))
    for n in range(len(prompts)):
        engine.abort(n)
    return times


def theirs(model: Any, prompts: list[list[int]]) -> Times:
    tokens = torch.tensor(prompts, device=model.device)
    generate = partial(
        model.generate, tokens, attention_mask=torch.ones_like(tokens), do_sample=False, eos_token_id=None
    )
    prefill, whole = (seconds(partial(generate, max_new_tokens=count)) for count in (1, 1 + STEPS))
    return Times(prefill, (whole - prefill) / STEPS)


def measure(spec: EngineSpec, model: Any, batch: int, length: int, bandwidth: float, operations: float) -> None:
    prompts = torch.randint(model.config.vocab_size, (batch, length)).tolist()
    engine = TorchEngine(replace(spec, context=length + batch + 2 * STEPS, max_batch=batch))
    if engine.max_batch < batch:
        raise SystemExit(f"error: only {engine.max_batch} prompts of {length:,} tokens fit")
    # Each side's first turn is a warm-up.
    _, own = (ours(engine, prompts, GREEDY) for _ in range(2))
    sampled = {name: ours(engine, prompts, sampling).step for name, sampling in SAMPLINGS.items()}
    engine.close()
    _, plain = (theirs(model, prompts) for _ in range(2))

    shape, head = Shape.of(model.config), model.get_output_embeddings().weight.numel()
    layers = model.num_parameters() - head * (1 if model.config.tie_word_embeddings else 2)
    cached = batch * length * shape.layers * 2 * shape.key_heads * shape.head_size
    floor = Times(2 * layers * batch * length / operations, (layers + head + cached) * model.dtype.itemsize / bandwidth)
    print(f"{batch} prompts of {length:,} tokens")
    for name, tokens, taken, other, least in zip(
        Times._fields, (batch * length, batch), own, plain, floor, strict=True
    ):
        print(
            f"  {name}: {1000 * taken:,.1f} ms, {tokens / taken:,.0f} tokens a second; "
            f"{other / taken:.2f} times the speed of `generate`, and {taken / least:.2f} times the floor"
        )
    print("  against a greedy step:", "; ".join(f"{name} {step / own.step:.2f}" for name, step in sampled.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a Hub id or a folder")
    parser.add_argument("--cases", nargs="+", default=["1x128", "128x128", "64x1024", "8x8192"])
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--gpus", type=int, choices=(0, 1), default=1)
    given = parser.parse_args()
    spec = EngineSpec(engine="torch", id=given.model, dtype=given.dtype, context=0, gpus=given.gpus)
    device, dtype = device_of(spec), getattr(torch, spec.dtype)
    torch.manual_seed(0)
    bandwidth, operations = ceilings(device, dtype)
    print(f"A copy moves {bandwidth / 1e9:,.0f} GB a second, and a product runs at {operations / 1e12:,.1f} TFLOPS")
    model = AutoModelForCausalLM.from_pretrained(spec.id, dtype=dtype, device_map=device)
    for case in given.cases:
        batch, length = map(int, case.split("x"))
        measure(spec, model, batch, length, bandwidth, operations)


if __name__ == "__main__":
    main()

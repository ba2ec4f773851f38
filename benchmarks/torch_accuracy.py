"""How far half precision moves the torch engine's signals and the heads' norms, against transformers' own pass.

python benchmarks/torch_accuracy.py build/random-8b [--length 1000] [--gpus 0]

The truth is a plain pass in float32, with no cache. The same pass in half precision shows what rounding alone does.
Prompts share prefixes of all lengths, join while others decode, and are forked from the middle of their replies.
"""

import argparse
import gc
from array import array
from collections.abc import Sequence
from math import log
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

from acts_ray.engines.base import Request
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.torch.engine import TorchEngine
from acts_ray.engines.torch.model import device_of
from acts_ray.formats.sampling import Sampling
from acts_ray.heads.model.batcher import HeadTrial, Prompt
from acts_ray.heads.model.loader import load_batcher

PROMPTS, REPLY, WATCH = 16, 64, (10, 11, 12)


class Text(NamedTuple):
    prompt: list[int]
    reply: list[int]


def decoded(spec: EngineSpec, prompts: Sequence[list[int]]) -> tuple[list[Text], Tensor]:
    """Give the texts, and the log-probabilities of each sampled and watched token."""
    engine, draw = TorchEngine(spec), Random(0)
    texts: list[Text] = []
    found: list[list[list[float]]] = []

    def add(prompt: list[int]) -> None:
        n, count = len(texts), draw.randint(2, REPLY)
        engine.add(Request(n, array("i", prompt), len(prompt), n, 0, count, Sampling(), WATCH, frozenset()))
        texts.append(Text(prompt, []))
        found.append([])

    for prompt in prompts:
        add(prompt)
    unfinished = 3 * len(prompts)
    while unfinished:
        for chunk in engine.step(0.0):
            prompt, reply = texts[chunk.request]
            reply += chunk.tokens
            found[chunk.request].append([*chunk.logprobs, *map(log, *chunk.watched)])
            unfinished -= bool(chunk.finish)
            for cue in (1, 12) if chunk.finish and chunk.request < len(prompts) else ():
                add([*prompt, *reply[: len(reply) // 2], *range(cue)])
    engine.close()
    return texts, torch.tensor([row for rows in found for row in rows])


def recorded(spec: EngineSpec, prompts: Sequence[Prompt]) -> tuple[list[Text], Tensor]:
    trials = [HeadTrial(prompt=prompt, max_tokens=1 + n % 8, record=True) for n, prompt in enumerate(prompts)]
    load_batcher(spec, REPLY + 8).run(trials)
    texts = [Text([*trial.prompt.prefix, *trial.prompt.query], trial.reply) for trial in trials]
    return texts, torch.stack([trial.norms for trial in trials])


def plain_logprobs(model: Any, text: Text) -> Tensor:
    tokens = torch.tensor([text.prompt + text.reply[:-1]], device=model.device)
    logprobs = model(tokens, use_cache=False, logits_to_keep=len(text.reply)).logits[0].float().log_softmax(-1)
    return logprobs.gather(1, tokens.new_tensor([[token, *WATCH] for token in text.reply])).cpu()


def plain_norms(model: Any, text: Text) -> Tensor:
    layers = []

    def record(projection: Any, inputs: tuple[Tensor]) -> None:
        heads = (model.config.num_attention_heads, -1)
        own, weights = (each.float().unflatten(1, heads) for each in (inputs[0][0], projection.weight))
        layers.append(torch.einsum("thd,ohd->tho", own[-len(text.reply) :], weights).norm(dim=-1).mean(0))

    hooks = [block.self_attn.o_proj.register_forward_pre_hook(record) for block in model.model.layers]
    plain_logprobs(model, text)
    for hook in hooks:
        hook.remove()
    return torch.stack(layers).cpu()


@torch.no_grad()
def plain(spec: EngineSpec, dtype: str, replies: Sequence[Text], trials: Sequence[Text]) -> tuple[Tensor, Tensor]:
    gc.collect()
    torch.cuda.empty_cache()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would make a plan for each length
    model = AutoModelForCausalLM.from_pretrained(spec.id, dtype=dtype, device_map=device_of(spec))
    logprobs = torch.cat([plain_logprobs(model, text) for text in replies])
    return logprobs, torch.stack([plain_norms(model, text) for text in trials])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a Hub id or a folder, of a model that is laid out like Llama")
    parser.add_argument("--length", type=int, default=1000, help="of the longest shared prefix")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--gpus", type=int, choices=(0, 1), default=1)
    given = parser.parse_args()
    context = 2 * given.length + 3 * REPLY
    spec = EngineSpec(engine="torch", id=given.model, dtype=given.dtype, context=context, gpus=given.gpus, max_batch=12)
    draw, vocabulary = Random(0), range(AutoConfig.from_pretrained(spec.id).vocab_size)

    def noise(most: int) -> list[int]:
        return draw.choices(vocabulary, k=draw.randint(1, most))

    shared = draw.choices(vocabulary, k=given.length)
    prompts = [shared[: draw.randrange(given.length)] + noise(given.length if n % 4 else 8) for n in range(PROMPTS)]
    replies, logprobs = decoded(spec, prompts)
    prefixes = [tuple(shared[:length]) for length in (0, given.length // 10, given.length)]
    trials, norms = recorded(spec, [Prompt(prefixes[n % 3], tuple(noise(REPLY))) for n in range(PROMPTS)])
    exact, rounded = (plain(spec, dtype, replies, trials) for dtype in ("float32", spec.dtype))
    errors = {
        "log-probabilities": [each - exact[0] for each in (logprobs, rounded[0])],
        "heads' norms, relative": [each / exact[1] - 1 for each in (norms, rounded[1])],
    }
    for name, sides in errors.items():
        ours, theirs = (f"{each.abs().mean():.4f} on average and {each.abs().max():.4f} at most" for each in sides)
        print(f"{sides[0].numel():,} {name}: ours are off by {ours}; transformers' in {spec.dtype} by {theirs}")


if __name__ == "__main__":
    main()

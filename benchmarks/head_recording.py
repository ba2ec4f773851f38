"""What recording every head's norm costs, against transformers' own pass over the same tokens.

python benchmarks/head_recording.py [--model ID] [--dtype float32] [--gpus 0]

The prompts share no prefix, so both sides do the same arithmetic. A real study also shares its demonstrations.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch

from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.torch.model import load_model
from acts_ray.heads.model.batcher import Batcher, HeadTrial, Prompt
from acts_ray.heads.model.loader import load_batcher

BATCH = 16
CASES = [(128, 1), (32, 32)]  # tokens of a prompt, and of its reply


def plain(model: torch.nn.Module, prompts: torch.Tensor, count: int) -> None:
    tokens, cache = prompts.to(model.device), None
    with torch.no_grad():
        for _ in range(count):
            output = model(tokens, past_key_values=cache, use_cache=count > 1, logits_to_keep=1)
            tokens, cache = output.logits.argmax(-1), output.past_key_values
    tokens.tolist()  # waits for a GPU


def probed(batcher: Batcher, prompts: torch.Tensor, count: int, record: bool) -> None:
    batcher.run(
        [HeadTrial(prompt=Prompt((), tuple(prompt)), max_tokens=count, record=record) for prompt in prompts.tolist()]
    )


def fastest(rivals: list[Callable[[], None]], rounds: int) -> list[float]:
    """They take turns, so that a slow spell of the machine hits all of them."""
    times = torch.empty(rounds, len(rivals))
    for turn in range(rounds):
        for index, rival in enumerate(rivals):
            start = time.perf_counter()
            rival()
            times[turn, index] = time.perf_counter() - start
    return times.amin(0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=4)
    given = parser.parse_args()
    room = max(map(sum, CASES))
    spec = EngineSpec(engine="torch", id=given.model, dtype=given.dtype, context=room, gpus=given.gpus, max_batch=BATCH)
    model, batcher = load_model(spec, "sdpa"), load_batcher(spec, room)
    for length, count in CASES:
        prompts = torch.randint(model.config.vocab_size, (BATCH, length), generator=torch.Generator().manual_seed(0))
        rivals = [partial(plain, model, prompts, count)]
        rivals += [partial(probed, batcher, prompts, count, record) for record in (False, True)]
        theirs, unrecorded, recorded = fastest(rivals, given.rounds)
        print(
            f"{BATCH} prompts of {length} tokens, replies of {count}: recording takes {recorded / theirs:.2f} times "
            f"the plain pass ({theirs:.2f} s), and {recorded / unrecorded:.2f} times ours without it"
        )


if __name__ == "__main__":
    main()

"""The torch engine against transformers' batched `generate`: greedy, batch 32, each reply to its own end."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import torch
from transformers import AutoModelForCausalLM

from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.torch.engine import TorchEngine
from acts_ray.engines.torch.model import device_of
from acts_ray.formats.sampling import GREEDY
from acts_ray.methods.registry import METHODS
from benchmarks.speed.prompts import plan_of, token_ids
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting

BATCH, TOKENS = 32, 192


def measure(setting: Setting) -> Iterator[Figure | str]:
    job = {"models": setting.entry(engine="torch", profile="plain"), "tasks": "gsm8k"}
    (group,) = plan_of(job | {"budget": {"answer": TOKENS}}, replace(setting, instances=2 * setting.instances)).groups
    chat_format, spec = group.model.chat_format, replace(group.model.spec, context=group.context, max_batch=BATCH)
    device, eos = device_of(spec), sorted(chat_format.eos)
    model = AutoModelForCausalLM.from_pretrained(spec.id, dtype=getattr(torch, spec.dtype), device_map=device)
    engine, lengths = TorchEngine(spec), []

    def ours(prompts: list[list[int]], tokens: int) -> float:
        engine.forget()
        start, runner = perf_counter(), Runner(engine, chat_format, spec.context)
        calls = [Call(method=METHODS["baseline"], settings={}, sampling=GREEDY, think=0, answer=tokens)]
        lengths[:] = [
            done.decoded for done in runner.run(TreeJob(key=str(ids), prompt=ids, calls=calls) for ids in prompts)
        ]
        return runner.decoded / (perf_counter() - start)

    def theirs(prompts: list[list[int]], tokens: int) -> float:
        start, useful, ordered = perf_counter(), 0, sorted(prompts, key=len)  # so that they need little padding
        for first in range(0, len(ordered), BATCH):
            batch = ordered[first : first + BATCH]
            width = len(batch[-1])
            ids = torch.tensor([[eos[0]] * (width - len(row)) + row for row in batch], device=device)
            mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in batch], device=device)
            new = model.generate(
                ids, attention_mask=mask, do_sample=False, max_new_tokens=tokens, eos_token_id=eos, pad_token_id=eos[0]
            )[:, width:].tolist()
            useful += sum(next((i for i, token in enumerate(row, 1) if token in eos), len(row)) for row in new)
        return useful / (perf_counter() - start)

    prompts = token_ids(group)
    ours(prompts[:2], 4), theirs(prompts[:2], 4)
    engines, plain = side_by_side(setting.rounds, lambda: ours(prompts, TOKENS), lambda: theirs(prompts, TOKENS))
    yield Figure("The torch engine against `generate`", f"{ratio(engines, plain)} times its speed", "1.3")
    yield f"{spread(engines)} against {spread(plain)} useful tokens a second"
    yield f"{len(prompts)} replies of {spread(lengths)} tokens, in {spec.dtype} on {device}"

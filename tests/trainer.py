"""Checkpoints as a trainer leaves them: a tiny random model in shards, beside the state of its optimizer."""

import torch
from transformers import AutoTokenizer

from heads.tiny import tiny_model
from real_model import SMALL

VOCABULARY = 49_152  # that of SMALL's tokenizer


def save_checkpoint(folder, step, *, tokenizer=False, vocabulary=VOCABULARY, shard="2MB", **changes):
    model = tiny_model("llama", vocabulary, hidden_size=16, num_hidden_layers=2, **changes)
    model.lm_head.weight.normal_(generator=torch.Generator().manual_seed(step))
    model.save_pretrained(folder, max_shard_size=shard)
    (folder / "optimizer.pt").write_bytes(b"state" * 1000)
    (folder / "trainer_state.json").write_text(f'{{"global_step": {step}}}')
    if tokenizer:
        AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)
    return folder


def job_of(model_id, **entry):
    model = {"id": str(model_id), "engine": "torch", "gpus": 0, "tokenizer": SMALL} | entry
    return {"models": model, "tasks": {"name": "modarith", "limit": 2}, "budget": {"answer": 6}}

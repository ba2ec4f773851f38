"""The small real model of the tests. `make setup` downloads it."""

from dataclasses import replace
from pathlib import Path

from acts_ray.job import models
from acts_ray.job.schema import ModelEntry

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def resolve(model_id=SMALL, **entry):
    return models.resolve(ModelEntry(id=str(model_id), **entry), (), Path())


def spec_of(model, context=512, **changes):
    return replace(model.spec, context=context, **changes)


def plain_logprobs(reference, tokens):
    """Log-probabilities after each token, from one forward pass with no cache."""
    import torch

    with torch.no_grad():
        return reference(torch.tensor([list(tokens)]), use_cache=False).logits[0].float().log_softmax(-1)

"""Loads a model for head trials, with as large a batch as its devices have memory for."""

from acts_ray.engines.pretrained import local_spec
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.torch.model import cache_memory, device_of, load_model
from acts_ray.heads.model import attention
from acts_ray.heads.model.batcher import Batcher
from acts_ray.heads.model.subject import Subject
from acts_ray.support.errors import ActsError

_PREFIXES = 12  # each ablation has its own, and a batch spans several where there are few instances


def load_batcher(spec: EngineSpec, room: int) -> Batcher:
    """`room` is the most tokens of a query and its reply, and `spec.context` those of a whole sequence."""
    with local_spec(spec) as here:
        model = load_model(here, attention.NAME)
    kind = device_of(spec).type
    if any(weights.device.type != kind for weights in model.parameters()):
        raise ActsError(f"its weights do not fit on {spec.gpus:g} GPUs; raise `gpus`")
    subject = Subject(model)
    tokens = min(cache_memory(device) // size for device, size in subject.token_bytes().items())
    prefixes = max(2, min(_PREFIXES, tokens // 3 // spec.context))
    fit = (tokens - prefixes * spec.context) // room
    if fit < 2:
        needed = 2 * (spec.context + room)
        raise ActsError(f"there is memory for {tokens:,} tokens of context, and patching needs {needed:,}")
    slots, step_tokens = (64, 512) if kind == "cpu" else (256, 8192)
    return Batcher(subject, max(2, min(fit, spec.max_batch or slots)), room, prefixes, step_tokens)

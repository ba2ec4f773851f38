"""Has vLLM's sampler report each token's confidence beside the exact probabilities of chosen tokens.

A request of vLLM's gets its likeliest tokens or chosen ones, never both, and a trace that others share needs its exact
signal. So a request asks for its first token twice, and the sampler puts the mean of the highest log-probabilities in
the spare place, under an id that no token has. If a release has moved what this wraps, that id is missing from the
results, and the engine says so.
"""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from acts_ray.engines.base import CONFIDENCE, CONFIDENCE_TOP

# The modules of the V2 model runner that call `compute_topk_scores`, and that of the V1 runner's sampler.
_CALLERS = (
    "vllm.v1.worker.gpu.sample.sampler",
    "vllm.v1.worker.gpu.spec_decode.rejection_sampler",
    "vllm.v1.worker.cpu.sampler",
)
_V1_SAMPLER = "vllm.v1.sample.sampler"


def asking(watch: Sequence[int]) -> list[int]:
    """Give the `logprob_token_ids` of a request that wants the confidence too."""
    return [watch[0], *watch]


def install(worker: object) -> None:
    """Run this in each worker. It leaves other requests as they were, and does nothing the second time."""
    for name in _CALLERS:
        _wrap(sys.modules.get(name), "compute_topk_scores", scores_at=0)
    _wrap(getattr(sys.modules.get(_V1_SAMPLER), "Sampler", None), "gather_specific_token_logprobs", scores_at=1)


def with_confidence(gather: Callable[..., Any], scores_at: int) -> Callable[..., Any]:
    """`gather` takes logits or log-probabilities as its argument `scores_at`. Its first column is the sampled token."""

    @wraps(gather)
    def gather_with_confidence(*arguments: Any, **keywords: Any) -> Any:
        found = gather(*arguments, **keywords)
        if found is not None and found.logprobs.shape[1] > 2:
            scores, ids, logprobs = arguments[scores_at].float(), found.logprob_token_ids, found.logprobs
            asks = (ids[:, 1] == ids[:, 2]) & logprobs[:, 2].isfinite()  # padding is minus infinity
            mean = scores.topk(CONFIDENCE_TOP).values.mean(-1) - scores.logsumexp(-1)
            logprobs[:, 1] = mean.to(logprobs.dtype).where(asks, logprobs[:, 1])
            ids[:, 1].masked_fill_(asks, CONFIDENCE)
        return found

    return gather_with_confidence


def _wrap(owner: object, name: str, *, scores_at: int) -> None:
    if (gather := getattr(owner, name, None)) and gather.__code__.co_name != "gather_with_confidence":
        setattr(owner, name, with_confidence(gather, scores_at))

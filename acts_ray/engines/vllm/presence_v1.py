"""The penalty of `presence`, for the model runner that vLLM before 0.35 uses on a CPU."""

from collections.abc import Callable
from typing import Any

import torch
from vllm.v1.sample.logits_processor import AdapterLogitsProcessor


class Presence(AdapterLogitsProcessor):
    def is_argmax_invariant(self) -> bool:
        return False

    def new_req_logits_processor(self, params: Any) -> Callable[..., torch.Tensor] | None:
        penalty, start = (params.extra_args or {}).get("presence", (0.0, 0))

        def penalise(context: list[int], output: list[int], logits: torch.Tensor) -> torch.Tensor:
            logits[list({*context[start:], *output})] -= penalty
            return logits

        return penalise if penalty else None

"""A presence penalty that counts a reply from its start, even where a request only continues it."""

from typing import Any

import torch
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor


class Presence(LogitsProcessor):
    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._states = req_states
        self._slots = [(0.0, 0)] * req_states.max_num_reqs  # each request's penalty, and where its reply starts
        self._on_device = torch.zeros(len(self._slots), 2, device=req_states.device)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._slots[req_idx] = (sampling_params.extra_args or {}).get("presence", (0.0, 0))
        return bool(self._slots[req_idx][0])

    def apply_staged_writes(self) -> None:
        self._on_device = torch.tensor(self._slots, dtype=torch.float32, device=self._states.device)

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        """A row of `logits` follows the token at `ctx.pos`. Under speculation a request has a row for each draft."""
        slots, positions = ctx.expanded_idx_mapping.long(), ctx.pos.long()
        penalties, starts = self._on_device[slots, :, None].unbind(1)
        tokens = self._states.all_token_ids.gpu[:, : int(ctx.seq_lens_upper_bound_np.max())].long()
        tokens[slots, positions] = ctx.input_ids.long()  # drafts are not among the committed tokens
        places = torch.arange(tokens.shape[1], device=logits.device)
        in_reply = (places >= starts) & (places <= positions[:, None])
        own = tokens[slots].where(in_reply, 0)  # what lies beyond a request's end may be any number
        present = torch.zeros_like(logits).scatter_reduce_(1, own, in_reply.to(logits.dtype), "amax")
        return logits.sub_(present * penalties)

"""Draws each row's token from one number fixed by its seed and position, so the batch around it changes nothing."""

from array import array
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from acts_ray.formats.sampling import Sampling
from acts_ray.support.hashing import digest


def uniform(seed: int, position: int) -> float:
    return (int(digest(seed, position)[:5], 16) + 0.5) / 2**20  # few enough bits to stay below 1 in float32


def penalise(logits: Tensor, sampling: Sampling, contexts: Sequence[tuple["array[int]", int]]) -> None:
    """Apply the penalties in place, as vLLM defines them. Each row comes with its tokens and its prompt's length.

    A token counts once, however often it is there.
    """

    def places(rows: Sequence["array[int]"]) -> Tensor:
        flat = [np.frombuffer(tokens, np.int32) + np.int64(row * logits.shape[1]) for row, tokens in enumerate(rows)]
        return torch.from_numpy(np.concatenate(flat, dtype=np.int64)).to(logits.device)

    scores, factor = logits.view(-1), sampling.repetition_penalty
    if factor != 1:
        seen = places([tokens for tokens, _ in contexts])
        repeated = scores[seen]
        scores[seen] = torch.where(repeated > 0, repeated / factor, repeated * factor)
    if sampling.presence_penalty:
        scores[places([tokens[start:] for tokens, start in contexts])] -= sampling.presence_penalty


def sample(logits: Tensor, sampling: Sampling, draws: list[float]) -> Tensor:
    """Temperature, then min-p, top-k and top-p: the order that vLLM uses."""
    if sampling.temperature == 0:
        return logits.argmax(-1)
    probs = (logits / sampling.temperature).softmax(-1)
    if sampling.min_p:
        probs *= probs >= sampling.min_p * probs.amax(-1, keepdim=True)
    if 0 < sampling.top_k < probs.shape[-1]:
        probs *= probs >= probs.topk(sampling.top_k).values[:, -1:]
    if sampling.top_p < 1:
        probs *= probs >= _nucleus_floor(probs, sampling.top_p * probs.sum(-1, keepdim=True), 64)
    # A GPU adds in a tree. In float32 its sums can rise at a token that was ruled out, which could then be drawn.
    cumulative = probs.cumsum(-1, dtype=torch.float64 if probs.is_cuda else None)
    targets = torch.tensor(draws, device=probs.device)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets)[:, 0]


def _nucleus_floor(probs: Tensor, mass: Tensor, width: int) -> Tensor:
    """The lowest probability that top-p keeps. Sorting a whole vocabulary is slow, and few rows need it."""
    width = min(width, probs.shape[-1])
    top = probs.topk(width).values
    short = (top.cumsum(-1) < mass).sum(-1, keepdim=True)
    floor = top.gather(-1, short.clamp(max=width - 1))
    wide = short[:, 0] == width
    if width < probs.shape[-1] and wide.any():
        floor[wide] = _nucleus_floor(probs[wide], mass[wide], width * 32)
    return floor

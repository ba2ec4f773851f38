"""What is read from attention weights: induction scores, and a picture. Neither keeps the weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from acts_ray.support.hashing import digest

RANDOM_LENGTH = 50
RANDOM_SEQUENCES = 8
PICTURE_ROWS, PICTURE_COLUMNS = 32, 64


class Induction:
    """Each head's attention to the token after the current token's latest earlier occurrence.

    The mean is over the observed tokens that have one. With no such token there is no score.
    """

    def __init__(self, tokens: Sequence[int]) -> None:
        self._layers: list[Tensor] = []
        self._pairs: list[tuple[int, int]] = []  # a token's place from the end, and the position to look at
        latest: dict[int, int] = {}
        for position, token in enumerate(tokens):
            if token in latest:
                self._pairs.append((position - len(tokens), latest[token] + 1))
            latest[token] = position

    def __call__(self, layer: int, weights: Tensor) -> None:
        if pairs := [pair for pair in self._pairs[-weights.shape[1] :] if pair[0] >= -weights.shape[1]]:
            rows, columns = zip(*pairs, strict=True)
            self._layers.append(weights[:, list(rows), list(columns)].mean(-1))

    def scores(self) -> Tensor | None:
        """[layer, head]"""
        return torch.stack([layer.cpu() for layer in self._layers]) if self._layers else None


class Picture:
    """The mean attention of some heads from the last tokens, summed over spans of `span` positions."""

    def __init__(self, heads: Sequence[tuple[int, int]], length: int) -> None:
        self.span = -(-length // PICTURE_COLUMNS)
        self._heads = heads
        self._parts: list[Tensor] = []

    def __call__(self, layer: int, weights: Tensor) -> None:
        if heads := [head for its_layer, head in self._heads if its_layer == layer]:
            summed = weights[heads, -PICTURE_ROWS:].sum(0)
            padded = torch.nn.functional.pad(summed, (0, -summed.shape[1] % self.span))
            self._parts.append(padded.unflatten(1, (-1, self.span)).sum(-1))

    def weights(self) -> Tensor:
        """[token, span]"""
        return torch.stack([part.cpu() for part in self._parts]).sum(0) / len(self._heads)


def random_tokens(vocabulary: int, sequence: int) -> tuple[int, ...]:
    """Distinct tokens, the same in every run. The ends of a vocabulary hold its special and unused tokens."""
    low, high = vocabulary // 50, vocabulary - vocabulary // 10
    drawn: dict[int, None] = {}
    for attempt in range(100 * RANDOM_LENGTH):
        drawn[low + int(digest("induction", sequence, attempt), 16) % (high - low)] = None
        if len(drawn) == RANDOM_LENGTH:
            break
    return tuple(drawn)

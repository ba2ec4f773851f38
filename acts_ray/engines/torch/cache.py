"""Keys and values: one row for each running request, and the prefixes that finished requests left behind."""

from array import array
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def common_length(a: "array[int]", b: "array[int]") -> int:
    length = min(len(a), len(b))
    differ = np.frombuffer(a, np.int32, length) != np.frombuffer(b, np.int32, length)
    return int(differ.argmax()) if differ.any() else length


class KvCache:
    """`rows` is [row, layer, key or value, head, position, dimension]. Running requests fill the first rows.

    With `by_position`, the order in memory is layer, key or value, row, position, head and dimension.
    """

    def __init__(
        self,
        rows: int,
        shape: Sequence[int],
        spare: int,
        dtype: torch.dtype,
        device: torch.device,
        *,
        by_position: bool,
    ) -> None:
        order = (1, 2, 0, 4, 3, 5) if by_position else range(6)
        self.rows = torch.empty_permuted((rows, *shape), tuple(order), dtype=dtype, device=device)
        self._spare = spare
        self._kept: list[tuple[array[int], Tensor]] = []  # least recently used first
        self._zeroed = [0] * rows

    def prepare(self, rows: int, width: int) -> None:
        """Masked positions still multiply by zero, so none may hold a NaN. Untouched memory costs a CPU nothing."""
        width = min(-(-width // 64) * 64, self.rows.shape[-2])
        for row in range(rows):
            if self._zeroed[row] < width:
                self.rows[row, ..., self._zeroed[row] : width, :] = 0
                self._zeroed[row] = width

    def fill(self, row: int, source: Tensor, length: int) -> None:
        self.rows[row, ..., :length, :] = source[..., :length, :]
        self._zeroed[row] = max(self._zeroed[row], length)

    def keep(self, row: int, tokens: "array[int]") -> None:
        """Save a row's prefix before the row is reused."""
        shared = [common_length(tokens, other) for other, _ in self._kept]
        if not tokens or len(tokens) in shared:
            return
        self._kept = [entry for entry, length in zip(self._kept, shared, strict=True) if length < len(entry[0])]
        self._kept.append((tokens, self.rows[row, ..., : len(tokens), :].clone()))
        held = sum(len(other) for other, _ in self._kept)
        while held > self._spare and len(self._kept) > 1:
            held -= len(self._kept.pop(0)[0])

    def find(self, tokens: "array[int]") -> tuple[int, Tensor | None]:
        """The longest kept prefix of `tokens`."""
        if not self._kept:
            return 0, None
        length, index = max((common_length(tokens, other), i) for i, (other, _) in enumerate(self._kept))
        self._kept.append(self._kept.pop(index))
        return length, self._kept[-1][1]

    def forget(self) -> None:
        self._kept.clear()

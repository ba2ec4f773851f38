"""Keys and values: one row for each running request, and the prefixes that finished requests left behind."""

from array import array
from bisect import bisect_left, insort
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
        self._spare, self._held = spare, 0
        self._kept: dict[bytes, Tensor] = {}  # by their tokens, least recently used first
        self._sorted: list[bytes] = []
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
        """Save a row's prefix before the row is reused. It replaces a kept one that it extends."""
        key = tokens.tobytes()
        neighbours = self._neighbours(key)
        if not tokens or any(other.startswith(key) for other in neighbours):
            return
        for other in filter(key.startswith, neighbours):
            self._drop(other)
        while self._kept and self._held + len(tokens) > self._spare:
            self._drop(next(iter(self._kept)))
        self._kept[key] = self.rows[row, ..., : len(tokens), :].clone()
        self._held += len(tokens)
        insort(self._sorted, key)

    def find(self, tokens: "array[int]") -> tuple[int, Tensor | None]:
        """The longest kept prefix of `tokens`."""
        if not self._kept:
            return 0, None
        length, key = max((common_length(tokens, array("i", key)), key) for key in self._neighbours(tokens.tobytes()))
        self._kept[key] = self._kept.pop(key)
        return length, self._kept[key]

    def forget(self) -> None:
        self._kept, self._sorted, self._held = {}, [], 0

    def _neighbours(self, key: bytes) -> list[bytes]:
        """No kept prefix shares more with `key` than one of the two that sort next to it."""
        place = bisect_left(self._sorted, key)
        return self._sorted[max(0, place - 1) : place + 1]

    def _drop(self, key: bytes) -> None:
        self._held -= self._kept.pop(key).shape[-2]
        del self._sorted[bisect_left(self._sorted, key)]

"""How much of a prompt a prefix cache that never evicted anything could serve."""

from array import array
from collections.abc import Sequence

_MOST_BLOCKS = 1_000_000  # about 60 MB


class SeenPrefixes:
    def __init__(self, block_size: int) -> None:
        self._size = block_size
        self._blocks: set[int] = set()

    def add(self, prompt: Sequence[int]) -> int:
        """Returns the tokens, in whole blocks, that an earlier prompt began with too."""
        if not self._size:
            return 0
        if len(self._blocks) > _MOST_BLOCKS:
            self.forget()
        data, chain, before = array("i", prompt).tobytes(), 0, len(self._blocks)
        blocks = (len(prompt) - 1) // self._size  # the last token is always computed, for its logits
        for block in range(blocks):
            chain = hash((chain, data[4 * self._size * block : 4 * self._size * (block + 1)]))
            self._blocks.add(chain)
        return self._size * (blocks - (len(self._blocks) - before))

    def forget(self) -> None:
        self._blocks.clear()

"""Sim with the bookkeeping of a paged prefix cache, to count what admission lets an engine evict too soon."""

from array import array
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from acts_ray.engines.base import Capabilities, Chunk, Request
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.formats.chat_format import ChatFormat


@dataclass
class _Sequence:
    tokens: "array[int]"
    blocks: list[int] = field(default_factory=list)


class PagedSim(SimEngine):
    """As in vLLM, a request waits until its context fits, and the block that has been unused longest goes first."""

    def __init__(self, chat_format: ChatFormat, options: SimOptions, capacity: int) -> None:
        super().__init__(chat_format, options)
        self.capacity, self.block_size = capacity, 16
        self.capabilities = Capabilities(kv_tokens=capacity, cache_block=self.block_size)
        self.recomputed = 0  # tokens that were evicted and then needed again
        self.fullest = 0  # the most tokens that open requests held; past the capacity, a real engine would preempt
        self._waiting: dict[int, Request] = {}
        self._sequences: dict[int, _Sequence] = {}
        self._users: Counter[int] = Counter()
        self._unused: OrderedDict[int, None] = OrderedDict()
        self._evicted: set[int] = set()

    def add(self, request: Request) -> None:
        self._waiting[request.id] = request

    def abort(self, request_id: int) -> None:
        if self._waiting.pop(request_id, None):
            return
        super().abort(request_id)
        for block in reversed(self._sequences.pop(request_id).blocks):
            self._users[block] -= 1
            if not self._users[block]:
                del self._users[block]
                self._unused[block] = None

    def step(self, timeout: float) -> list[Chunk]:
        for request in list(self._waiting.values()):
            sequence = _Sequence(request.tokens[:])
            self._extend(sequence)
            new = sum(block not in self._users for block in sequence.blocks)
            if self._sequences and (len(self._users) + new) * self.block_size > self.capacity:
                break
            super().add(self._waiting.pop(request.id))
            self._sequences[request.id] = sequence
            self._use(sequence.blocks)
        chunks = super().step(timeout)
        for chunk in chunks:
            sequence = self._sequences[chunk.request]
            sequence.tokens.extend(chunk.tokens)
            if chunk.finish:
                self.abort(chunk.request)
            elif len(sequence.tokens) % self.block_size == 0:
                self._extend(sequence)
                self._use(sequence.blocks[-1:])
        return chunks

    def _extend(self, sequence: _Sequence) -> None:
        size, blocks = self.block_size, sequence.blocks
        for start in range(len(blocks) * size, len(sequence.tokens) - size + 1, size):
            blocks.append(hash((blocks[-1] if blocks else 0, sequence.tokens[start : start + size].tobytes())))

    def _use(self, blocks: list[int]) -> None:
        for block in blocks:
            self._users[block] += 1
            self._unused.pop(block, None)
        self.recomputed += self.block_size * len(self._evicted.intersection(blocks))
        self._evicted.difference_update(blocks)
        self.fullest = max(self.fullest, len(self._users) * self.block_size)
        while self._unused and (len(self._users) + len(self._unused)) * self.block_size > self.capacity:
            self._evicted.add(self._unused.popitem(last=False)[0])

"""What the trace tree asks of an engine: token ids in, token ids out."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Sampling(NamedTuple):
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0  # 0: no limit
    min_p: float = 0.0


GREEDY = Sampling(temperature=0.0)


class Request(NamedTuple):
    id: int
    tokens: "array[int]"  # the whole context; the engine may keep and change it
    prompt_length: int
    seed: int
    position: int  # tokens that this seed has already produced; they are the end of `tokens`
    max_tokens: int
    sampling: Sampling
    watch: tuple[int, ...]  # report the probabilities of these tokens; at least one
    stop: frozenset[int]  # end the request after one of these


# A request's id, its next token, that token's log-probability, and the watched tokens' probabilities.
# Probabilities are the model's own, before temperature, top-k and top-p. A plain tuple, since one is made per token.
Token = tuple[int, int, float, Sequence[float]]


class Engine(Protocol):
    max_batch: int  # requests that it decodes at once; more may be added, and wait in order
    capacity: int  # tokens that its KV cache holds
    block_size: int  # tokens that its prefix cache serves at a time; 0 if it has none
    cached: dict[int, int]  # request id -> context tokens served from the cache; set by its first token, popped by us

    def add(self, request: Request) -> None: ...

    def step(self) -> list[Token]:
        """Advance all requests. Gives each at most one token, and may give none during prefill."""

    def abort(self, request_id: int) -> None:
        """Drop an unfinished request. What it decoded stays in the prefix cache."""

    def forget(self) -> None:
        """Empty the prefix cache. No request is open."""

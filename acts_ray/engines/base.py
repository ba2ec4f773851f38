"""What the trace tree asks of an engine: token ids in, token ids out."""

from array import array
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.support.errors import ActsError

Finish = Literal["stop", "length", "error"]
THOUGHT = 2  # in a `Reply`, the id of each token that is thinking
CONFIDENCE = -1  # among the ids that a branch watches, it stands for a token's confidence
CONFIDENCE_TOP = 20  # that is minus the mean of so many of the highest log-probabilities


class Capabilities(NamedTuple):
    """What an engine can do. Planning refuses a method that needs more."""

    signal: Literal["exact", "top_k", "none"] = "exact"  # how it knows the probabilities of watched tokens
    top_k: int = 0  # with `top_k`, the number of likeliest tokens that it reports
    logprobs: bool = True  # it reports those of the tokens that it samples
    confidence: bool = True  # it can report each token's
    tokens: bool = True  # it can go on from any token; a chat endpoint gives only whole replies
    tempered: bool = False  # its probabilities are those after the sampling settings
    fixed: tuple[str, ...] = ()  # the sampling settings that it can apply only at their defaults
    # These two are known only once it has loaded.
    kv_tokens: int | None = None  # what its KV cache holds; None if it does not say
    cache_block: int = 0  # the tokens that its prefix cache serves at a time; 0 if it has none

    def at(self, sampling: Sampling) -> "Capabilities":
        """Give what it can do for a request that samples in this way."""
        is_altered = self.tempered and sampling not in (GREEDY, Sampling())
        return self._replace(signal="none", logprobs=False, confidence=False) if is_altered else self

    def least_signal(self, watched: int) -> float:
        """Give the most that so many tokens can have together, if none is among the `top_k`."""
        return watched / (self.top_k + watched) if self.signal == "top_k" else 0.0


class Halted(ActsError):
    """An engine cannot go on, and no request is at fault. What it has decoded stands."""


class Reply(NamedTuple):
    """A whole reply from a chat endpoint. Its tokens only count what the server counted."""

    pieces: Sequence[str]  # its text, with a piece for each token
    thought: int  # the first so many are thinking
    context: int  # the prompt's length
    cached: int = 0


class Crib(NamedTuple):
    """What the simulator is told of a question, so that it can be right as often as it is asked to be."""

    instance: str
    gold: str
    demos: int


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
    crib: Crib | None = None  # never for a real model
    tree: int = 0  # requests with the same one share prefixes
    is_question: bool = False  # its `watch` are choices, whose probabilities must be known however small they are
    confidence: bool = False  # each row of `watched` is to end with the token's confidence


class Chunk(NamedTuple):
    """The next tokens of a request, which may be none.

    Probabilities are the model's own, before temperature, top-k and top-p. A request's last chunk has `finish`. An
    engine may end one early, at a stop token or a length limit of its own, if it gives every token that it sampled:
    the branch then goes on in a new request.

    A probability that the engine's capabilities rule out is NaN. With `top_k`, one that is not among those is 0.
    """

    request: int
    tokens: Sequence[int] = ()
    logprobs: Sequence[float] = ()
    watched: Sequence[list[float]] = ()  # for each token, the probabilities of the request's `watch`
    finish: Finish | None = None
    error: str | None = None  # why, if `finish` is `error`
    cached: int = 0  # tokens of the request's context that the prefix cache served; any one chunk may say so
    reply: Reply | None = None


class Engine(Protocol):
    capabilities: Capabilities
    max_batch: int  # requests that it decodes at once; more may be added, and wait in order

    def add(self, request: Request) -> None:
        """Queue a request. One that cannot be served ends with an error in a later step."""

    def step(self, timeout: float) -> list[Chunk]:
        """Advance all requests. An engine that decodes elsewhere waits up to `timeout` seconds for a chunk.

        An exception means that the engine itself is lost. After `Halted`, no unit is blamed or tried again.
        """

    def abort(self, request: int) -> None:
        """Drop a request, unless it has ended. Chunks of it may still come, and are ignored."""

    def forget(self) -> None:
        """Empty the prefix cache. No request is open."""

    def close(self) -> None:
        """Give back the memory that would outlive this object."""


def finish_after(request: Request, produced: int, token: int) -> Finish | None:
    """Why a request ends with this token, which brings it to `produced` tokens, if it does."""
    if token in request.stop:
        return "stop"
    return "length" if produced == request.max_tokens else None

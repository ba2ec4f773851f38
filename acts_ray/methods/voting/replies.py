"""Methods that draw whole replies and pick one. At the same sampling settings they all read the same draws."""

from math import inf
from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.lanes import draw_replies
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Width
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(traces=settings["samples"], answers=settings["samples"])


@method(needs={"answers"}, bound=_bound, pick="majority")
async def self_consistency(think: Cursor, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the most frequent answer."""
    return await draw_replies(think, samples, "majority")


@method(needs={"answers", "logprobs"}, bound=_bound, pick="rerank")
async def rerank(think: Cursor, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the best by agreement, log-probability and format."""
    return await draw_replies(think, samples, "rerank")


@method(needs={"signal"}, least_signal=inf, bound=_bound, pick="verifier")
async def best_of_n(
    think: Cursor, *, samples: Width = 5, verifier: Annotated[str, Field(min_length=1)] | None = None
) -> Outcome:
    """Draw several replies, and take the one that a verifier scores highest."""
    # Another model scores them in a later stage, when this one has given its GPUs back.
    return await draw_replies(think, samples, "verifier", verify=verifier is None)

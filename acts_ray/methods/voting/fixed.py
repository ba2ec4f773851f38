"""Methods that finish a set number of replies, and then pick one."""

from math import inf
from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.lanes import draw_rated
from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Traces
from acts_ray.methods.settings import Width
from acts_ray.methods.spec import method
from acts_ray.methods.voting.counting import all_samples


@method(over=Traces, bound=all_samples, pick="majority")
async def self_consistency(traces: Traces, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the most frequent answer."""
    drawn = traces.draw(samples)
    await traces.advance()
    return traces.vote(drawn)


@method(over=Traces, needs={"logprobs"}, bound=all_samples, pick="rerank")
async def rerank(traces: Traces, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the best by agreement, log-probability and format."""
    return await self_consistency(traces, samples=samples)


@method(needs={"signal"}, least_signal=inf, bound=all_samples, pick="verifier")
async def best_of_n(
    think: Cursor, *, samples: Width = 5, verifier: Annotated[str, Field(min_length=1)] | None = None
) -> Outcome:
    """Draw several replies, and take the one that a verifier scores highest."""
    # Another model scores them in a later stage, when this one has given its GPUs back.
    return await draw_rated(think, samples, by_itself=verifier is None)

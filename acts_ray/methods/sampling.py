"""Methods that draw whole replies and pick one. At the same sampling settings they all read the same draws."""

from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.paths import sample
from acts_ray.methods.method import Width, draws


@draws("samples", pick="majority")
async def self_consistency(think: Cursor, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the most frequent answer."""
    return await sample(think, samples, "majority")


@draws("samples", pick="rerank")
async def rerank(think: Cursor, *, samples: Width = 4) -> Outcome:
    """Draw several replies, and take the best by agreement, log-probability and format."""
    return await sample(think, samples, "rerank")


@draws("samples", pick="verifier")
async def best_of_n(
    think: Cursor, *, samples: Width = 5, verifier: Annotated[str, Field(min_length=1)] | None = None
) -> Outcome:
    """Draw several replies, and take the one that a verifier scores highest."""
    # Another model scores them in a later stage, when this one has given its GPUs back.
    return await sample(think, samples, "verifier", verify=verifier is None)

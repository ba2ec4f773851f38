"""Finds the length at which the m-th of several traces ends its thinking.

An engine serves traces at different speeds, and a stored one at once, so a trace may pass that length before it is
known. Scouts, which bill nothing, find it first. The traces themselves then read what the scouts had decoded.
"""

from collections.abc import Sequence
from math import inf

from acts_ray.decoding.paced_reply import PacedReply
from acts_ray.decoding.policy_run import PolicyRun

# Scouts wait for each other after a stride, which bounds what one that is served sooner decodes in vain.
_SHORTEST_STRIDE = 16
_STRIDES = 16  # a stride is this part of the way so far


async def race(run: PolicyRun, scouts: Sequence[PacedReply], lengths: Sequence[int], m: int) -> float:
    """`lengths` are those of traces that have ended already. The result is infinite if fewer than m ever end."""
    ends, reached = sorted(lengths), 0

    def line() -> float:
        return ends[m - 1] if len(ends) >= m else inf

    async def go(scout: PacedReply) -> None:
        await scout
        if scout.has_ended:
            ends[:] = sorted([*ends, scout.pace.length])
            for other in (other for other in scouts if other.pace.horizon > line()):
                other.pace.horizon = line()
                if other.read and other.read.may_interrupt:
                    run.interrupt(other.read)

    while reached < line() and (going := [scout for scout in scouts if scout.is_thinking]):
        reached += max(_SHORTEST_STRIDE, reached // _STRIDES)
        for scout in going:
            scout.pace.horizon, scout.pace.withholds = min(reached, line()), True
        await run.side_by_side(map(go, going))
    return line()

from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Signal, signal_or_landmark
from acts_ray.methods.spec import Bound, method


@method(trigger=signal_or_landmark, bound=Bound())
async def accumulated(
    think: Cursor, *, total: Annotated[float, Field(gt=0)] = 1.0, signal: Signal = "control"
) -> Outcome:
    """Stop when the signals add up to a total."""
    while await think.until(total=total, signal=signal) and think.total < total:
        pass
    return await think.answer()

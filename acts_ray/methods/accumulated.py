from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome


async def accumulated(think: Cursor, *, total: Annotated[float, Field(gt=0)] = 1.0) -> Outcome:
    """Stop when the signals add up to a total."""
    while await think.until(total=total) and think.total < total:
        pass
    return await think.answer()

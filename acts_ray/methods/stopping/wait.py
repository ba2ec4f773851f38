from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Count
from acts_ray.methods.spec import Bound, method


@method(needs={"thinking"}, bound=Bound())
async def wait(think: Cursor, *, n: Count = 1) -> Outcome:
    """Replace the first n stop attempts with Wait (budget forcing)."""
    for _ in range(n + 1):
        if not await think.until():
            break
    return await think.answer()

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome


async def baseline(think: Cursor, *, force_answer: bool = True) -> Outcome:
    """Stop when the model does."""
    await think.until()
    return await think.answer(force=force_answer)

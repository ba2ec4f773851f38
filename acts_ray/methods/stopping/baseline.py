from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.spec import Bound, method


@method(bound=Bound())
async def baseline(think: Cursor, *, force_answer: bool = True) -> Outcome:
    """Stop when the model does."""
    await think.until()
    return await think.answer(force=force_answer)

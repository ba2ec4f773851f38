from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.spec import Bound, method


@method(bound=Bound(), thinking=False)
async def no_thinking(think: Cursor) -> Outcome:
    """Answer at once: by the chat template's switch if it has one, and else after an empty thinking."""
    await think.until()
    return await think.answer()

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.method import Probability


async def last_interval(think: Cursor, *, threshold: Probability = 0.25) -> Outcome:
    """Stop at a spike if another interval like the last would overrun the budget."""
    previous = 0
    while await think.until(spike=threshold):
        step = think.position + 1
        if step + (step - previous) > think.budget:
            break
        previous = step
    return await think.answer()

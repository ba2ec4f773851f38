from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.method import Positive, Probability


async def n_spike(think: Cursor, *, threshold: Probability = 0.25, n: Positive = 1) -> Outcome:
    """Stop at the n-th spike."""
    for _ in range(n):
        if not await think.until(spike=threshold):
            break
    return await think.answer()

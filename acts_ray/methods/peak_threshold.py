from math import e, inf, nextafter

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.method import Probability


async def peak_threshold(think: Cursor, *, observe: Probability = 1 / e) -> Outcome:
    """Watch a share of the budget, then stop at the first signal as high as any seen."""
    watched = int(observe * think.budget)
    peak = -inf
    while await think.until(spike=peak, position=watched) and think.position < watched:
        peak = max(peak, think.signal)
    while think.signal < peak and await think.until(spike=nextafter(peak, -inf)):
        pass
    return await think.answer()

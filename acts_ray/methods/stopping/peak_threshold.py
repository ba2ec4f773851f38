from math import e, inf, nextafter

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Probability, Signal, signal_or_landmark
from acts_ray.methods.spec import Bound, method


@method(trigger=signal_or_landmark, bound=Bound())
async def peak_threshold(think: Cursor, *, observe: Probability = 1 / e, signal: Signal = "control") -> Outcome:
    """Watch a share of the budget, then stop at the first signal as high as any seen."""
    watched = int(observe * think.budget)
    peak = -inf if signal == "control" else nextafter(0, 1)  # the 0 within a paragraph is no peak
    while await think.until(spike=peak, position=watched, signal=signal) and think.position < watched:
        peak = max(peak, think.signal)
    while think.signal < peak and await think.until(spike=nextafter(peak, -inf), signal=signal):
        pass
    return await think.answer()

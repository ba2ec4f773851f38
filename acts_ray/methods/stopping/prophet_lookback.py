from math import inf

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Signal, signal_or_landmark
from acts_ray.methods.spec import Bound, method


@method(trigger=signal_or_landmark, bound=Bound(looks_back=True))
async def prophet_lookback(think: Cursor, *, signal: Signal = "control") -> Outcome:
    """Decode to the end, then answer from the position of the highest signal."""
    best, peak = think, -inf
    while await think.until(spike=peak, signal=signal):
        if think.signal > peak:
            best, peak = think.copy(), think.signal
        if think.stopping:
            break
    return await best.answer()

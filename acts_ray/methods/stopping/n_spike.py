from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Every, Positive, Signal, Threshold, next_trigger, signal_or_landmark, threshold_of
from acts_ray.methods.spec import Bound, method


@method(trigger=signal_or_landmark, least_signal=threshold_of, bound=Bound())
async def n_spike(
    think: Cursor,
    *,
    threshold: Threshold = 0.25,
    n: Positive = 1,
    signal: Signal = "control",
    every: Every = "spike",
) -> Outcome:
    """Stop at the n-th spike."""
    for _ in range(n):
        if not await next_trigger(think, threshold, signal, every):
            break
    return await think.answer()

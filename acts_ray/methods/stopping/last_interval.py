from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Every, Signal, Threshold, next_trigger, signal_or_landmark, threshold_of
from acts_ray.methods.spec import Bound, method


@method(trigger=signal_or_landmark, least_signal=threshold_of, bound=Bound())
async def last_interval(
    think: Cursor, *, threshold: Threshold = 0.25, signal: Signal = "control", every: Every = "spike"
) -> Outcome:
    """Stop at a spike if another interval like the last would overrun the budget."""
    previous = 0
    while await next_trigger(think, threshold, signal, every):
        step = think.position + 1
        if step + (step - previous) > think.budget:
            break
        previous = step
    return await think.answer()

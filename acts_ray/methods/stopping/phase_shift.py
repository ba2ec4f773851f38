from math import log
from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Positive, Signal, Threshold, signal_or_landmark, threshold_of
from acts_ray.methods.spec import Bound, method

_HIGHEST_RATE = 0.999  # `ratio` times a busy warm-up's rate can pass 1


@method(trigger=signal_or_landmark, least_signal=threshold_of, bound=Bound())
async def phase_shift(
    think: Cursor,
    *,
    threshold: Threshold = 0.25,
    warmup: Positive | None = None,
    ratio: Annotated[float, Field(gt=1)] = 4.0,
    evidence: Annotated[float, Field(gt=0)] = 3.0,
    signal: Signal = "control",
) -> Outcome:
    """Stop once spikes come markedly faster than during a warm-up (a Bernoulli CUSUM)."""
    warmup = think.budget // 4 if warmup is None else warmup
    spikes = 0
    while (going := await think.until(spike=threshold, signal=signal)) and think.position < warmup:
        spikes += 1
    usual = (spikes + 1) / (warmup + 2)
    faster = max(usual, min(ratio * usual, _HIGHEST_RATE))
    gain, loss = log(faster / usual), log((1 - usual) / (1 - faster))
    score, seen = 0.0, warmup
    while going:
        score = max(0.0, score - loss * max(0, think.position - seen)) + gain
        if score >= evidence:
            break
        seen = think.position + 1
        going = await think.until(spike=threshold, signal=signal)
    return await think.answer()

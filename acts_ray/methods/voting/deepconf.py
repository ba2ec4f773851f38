from collections import defaultdict

import numpy as np

from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Trace, Traces
from acts_ray.methods.settings import Positive, Probability, Width
from acts_ray.methods.spec import Settings, method
from acts_ray.methods.voting.counting import all_samples


def _check(settings: Settings, think: int) -> str | None:
    if settings["warm_up"] >= settings["samples"]:
        return "deepconf(samples={samples}, warm_up={warm_up}) draws only its warm-up, and cuts no trace".format(
            **settings
        )
    return None


@method(over=Traces, needs={"confidence", "pauses"}, bound=all_samples, check=_check)
async def deepconf(
    traces: Traces,
    *,
    samples: Width = 64,
    warm_up: Width = 16,
    keep: Probability = 0.1,
    window: Positive = 2048,
    consensus: Probability = 0.95,
) -> Outcome:
    """Cut the traces that lose confidence, and weigh the votes of the others by theirs (Fu et al. 2025)."""
    warm = traces.draw(min(warm_up, samples))
    await traces.advance()
    weights = {trace: trace.confidence(window) for trace in warm}
    bar = float(np.quantile(list(weights.values()), 1 - keep))
    voters = [trace for trace in warm if weights[trace] >= bar]
    for _ in range(samples - len(warm)):
        if _has_consensus(weights, consensus):
            break
        (trace,) = traces.draw(1)
        await traces.advance(min_confidence=bar, window=window)
        if trace.done:
            weights[trace] = trace.confidence(window)
            voters.append(trace)
        else:
            trace.drop()
    return traces.vote(voters, [weights[trace] for trace in voters])


def _has_consensus(weights: dict[Trace, float], share: float) -> bool:
    totals: dict[int, float] = defaultdict(float)
    for trace, weight in weights.items():
        if trace.answer is not None:
            totals[trace.answer] += weight
    return bool(totals) and max(totals.values()) >= share * sum(totals.values())

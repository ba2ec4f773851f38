from functools import cache
from math import comb

from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Trace, Traces
from acts_ray.methods.settings import Probability, Width
from acts_ray.methods.spec import method
from acts_ray.methods.voting.counting import all_samples, votes


@method(over=Traces, bound=all_samples)
async def adaptive_consistency(
    traces: Traces, *, samples: Width = 16, confidence: Probability = 0.95, batch: Width = 1
) -> Outcome:
    """Draw replies until the leading answer is likely to stay ahead of the second (Aggarwal et al. 2023)."""
    drawn: list[Trace] = []
    while len(drawn) < samples:
        drawn += traces.draw(min(batch, samples - len(drawn)))
        await traces.advance()
        *_, second, first = 0, 0, *sorted(votes(drawn).values())
        if first and _chance_ahead(first, second) > confidence:
            break
    return traces.vote(drawn)


@cache
def _chance_ahead(first: int, second: int) -> float:
    """Give P(Beta(first + 1, second + 1) > 1/2), which is a tail of the binomial distribution."""
    count = first + second + 1
    return sum(comb(count, heads) for heads in range(first + 1)) / 2**count

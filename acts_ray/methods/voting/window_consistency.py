from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Trace, Traces
from acts_ray.methods.settings import Width
from acts_ray.methods.spec import method
from acts_ray.methods.voting.counting import all_samples, votes


@method(over=Traces, bound=all_samples)
async def window_consistency(traces: Traces, *, samples: Width = 16, window: Width = 8) -> Outcome:
    """Draw a window of replies at a time, until one window is unanimous (Li et al. 2024)."""
    drawn: list[Trace] = []
    while len(drawn) < samples:
        drawn += (latest := traces.draw(min(window, samples - len(drawn))))
        await traces.advance()
        if window in votes(latest).values():
            return traces.vote(latest)
    return traces.vote(drawn)

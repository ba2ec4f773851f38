from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Traces
from acts_ray.methods.settings import Width
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(traces=settings["samples"], answers=min(settings["m"], settings["samples"]))


@method(over=Traces, needs={"pauses"}, bound=_bound, pick="plurality")
async def short_m(traces: Traces, *, samples: Width = 8, m: Width = 3) -> Outcome:
    """Think along all traces at once, and vote among the first m to end (Hassid et al. 2025)."""
    drawn = traces.draw(samples)
    if shortest := await traces.first(m):
        return traces.vote(shortest)
    # The budget has cut them all, so m of them are made to answer, as the baseline is.
    for trace in drawn[m:]:
        trace.drop()
    await traces.advance()
    return traces.vote(drawn[:m])

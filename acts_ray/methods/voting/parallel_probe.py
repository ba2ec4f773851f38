from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.traces import Trace, Traces
from acts_ray.methods.settings import Count, Positive, Width
from acts_ray.methods.spec import Bound, Settings, method
from acts_ray.methods.voting.counting import leader

ROUNDS = 100


def _bound(settings: Settings, think: int) -> Bound:
    samples = settings["samples"]
    return Bound(traces=samples, answers=samples, trials=samples * min(ROUNDS, think // settings["every"]))


def _check(settings: Settings, think: int) -> str | None:
    every, rounds = settings["every"], min(settings["warm_up"] + settings["patience"] - 1, settings["stable"])
    if every * (rounds + 2) >= think:
        return f"parallel_probe(every={every}) can neither drop a trace nor stop within a thinking budget of {think:,}"
    return None


@method(over=Traces, needs={"thinking", "pauses"}, bound=_bound, check=_check)
async def parallel_probe(
    traces: Traces,
    *,
    samples: Width = 16,
    every: Positive = 500,
    warm_up: Count = 15,
    patience: Positive = 7,
    stable: Positive = 40,
) -> Outcome:
    """Probe all traces as they think, drop those that stray, and stop once the leader is stable (Zheng et al. 2026)."""
    left = running = traces.draw(samples)
    straying: dict[Trace, int] = {}  # the rounds in a row in which each has differed from the leader
    previous, unchanged = None, 0
    for number in range(ROUNDS):
        await traces.advance(every if number else 2 * every)  # the first probe would never be read
        await traces.probe()
        ahead, running = leader(left), [trace for trace in running if not trace.done]
        if number >= warm_up and len(left) > 1:
            straying = {trace: straying.get(trace, 0) + 1 for trace in running if trace.answer != ahead}
            if patience in straying.values():
                for trace in (trace for trace, rounds in straying.items() if rounds == patience):
                    trace.drop()
                left, running = ([trace for trace in each if not trace.dropped] for each in (left, running))
                ahead = leader(left)
        previous, unchanged = ahead, unchanged + 1 if ahead == previous and ahead is not None else 0
        if unchanged >= stable or not running:
            break
    return traces.vote(left)

"""Refuses a method that needs what a pool did not record: by what it declares, and then by a rehearsal."""

from collections.abc import Sequence

from acts_ray.job.pools import PROFILE
from acts_ray.job.variant import Variant
from acts_ray.pools.replay import Replay
from acts_ray.pools.trace_pool import Lacking, TracePool
from acts_ray.support.errors import InputError
from acts_ray.tasks.task import Instance

_LACKED = {
    "signal": "the probabilities of chosen tokens",
    "logprobs": "the probabilities of sampled tokens",
    "confidence": "the confidence of each token",
}


def check_pool(pool: TracePool, instances: Sequence[Instance], variant: Variant) -> None:
    for part in variant.parts:
        _check_declared(pool, part)
    fewest = min(instances, key=lambda instance: len(pool.traces[instance.id]))
    if (drawn := variant.bound.traces) > (count := len(pool.traces[fewest.id])):
        raise InputError(
            f"{variant.method} may draw {drawn:,} traces, and {pool.path} has {count:,} of instance {fewest.id}; "
            "no trace is drawn twice, so lower `samples`"
        )
    _rehearse(pool, instances, variant, count)


def _check_declared(pool: TracePool, variant: Variant) -> None:
    traits = variant.traits
    if not variant.asks_for_thinking:
        raise InputError(f"{variant.method} needs replies that were made without thinking, and {pool.path} has none")
    if lacked := next((text for need, text in _LACKED.items() if need in traits.needs), None):
        verb, hint = ("needs", "") if traits.declared else ("may need", "; declare its `needs` with @method")
        raise InputError(f"{variant.method} {verb} {lacked}, which {pool.path} does not have{hint}")
    if traits.bound and traits.bound.trials and not pool.probe_every:
        raise InputError(
            f"{variant.method} needs answers from the middle of a trace, and {pool.path} has only final ones"
        )


def _rehearse(pool: TracePool, instances: Sequence[Instance], variant: Variant, count: int) -> None:
    """The longest traces meet every budget, and every position that a method asks about. No two answers agree."""
    traces = max((pool.traces[each.id] for each in instances), key=lambda own: max(each.tokens for each in own))
    disagreeing = [
        each._replace(reply=f"{index}", probes=[f"{index}.{place}" for place in range(len(each.probes))])
        for index, each in enumerate(sorted(traces, key=lambda each: -each.tokens)[:count])
    ]
    replay = Replay(disagreeing, pool.probe_every, lambda texts: range(len(texts)))
    try:
        replay.run(variant.call(PROFILE), range(count), probes=variant.traits.may_probe)
    except Lacking as lack:
        is_capped = not pool.probe_every and variant.budget.think <= pool.longest
        hint = "; with `force_answer: false`, a trace that `baseline` cuts has none" if is_capped else ""
        raise InputError(f"{variant.method} cannot run on {pool.path}: {lack}{hint}") from None
    except (Exception, SystemExit):  # a user's method has a fault, which the run will report with its samples
        return

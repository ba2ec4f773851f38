"""Times policies on a loaded model, each alone at a full batch: tokens that are saved are not always seconds."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, islice
from time import perf_counter

from acts_ray.decoding.decoder import IDLE
from acts_ray.job.groups import Group
from acts_ray.job.work import Config, WorkItem
from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.runs.decode import setup_of
from acts_ray.runtime.samples import SampleWorker
from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.progress import note

_TURNS = 2  # times that the batch turns over while the clock runs, after once while it does not
_FEWEST = 16  # samples that end while it runs

Policy = tuple[Group, Config]


@dataclass(frozen=True, kw_only=True)
class Throughput:
    billed_per_second: float  # tokens, as `total_tokens` counts them
    probe_share: float  # of those
    samples: int  # that ended while the clock ran
    batch: int
    repeats_prompts: bool  # the task has too few, so the prefix cache served some whole


def check_can_time(policies: Sequence[Policy]) -> None:
    for group, config in policies:
        if group.pool:
            raise InputError(f"{group.model.name} is a pool, and has no model to time")
        if group.model.price:
            raise InputError(f"{group.model.name} is paid by the token, so its saving is the one in price")
        if config.verifier:
            raise InputError(f"{config.label} needs a second model, and cannot be timed alone")


def time_policies(policies: Sequence[Policy]) -> list[Throughput]:
    """They are all of one model, which is loaded once, in this process."""
    groups = [group for group, _ in policies]
    setup = replace(setup_of(groups[0].model, groups), alone=False)
    with closing(setup.load([IDLE, 0])) as worker:
        found = [_time(worker, group, config) for group, config in policies]
    del worker
    gc.collect()  # two models may not fit at once
    return found


def _time(worker: SampleWorker, group: Group, config: Config) -> Throughput:
    """The clock runs while units both start and end, as on a busy server."""
    note(f"{group.model.name}: timing {config.label}")
    units, ended, decoded, billed, probed = enumerate(_units(group, config)), 0, 0, 0, 0
    width, start = 0, None  # the most units that have run at once; the time, tokens and ended units at the start
    while start is None or ended - start[2] < max(_FEWEST, _TURNS * width):
        wanted = max(0, worker.max_batch - worker.occupancy().waiting)
        for tree_run in worker.step([worker.prepare(*unit) for unit in islice(units, wanted)]):
            del worker.tickets[tree_run.job]
            (run,) = tree_run.policies
            if run.error:
                raise ActsError(f"{config.label} failed, so it has no time: {run.error}")
            ended, decoded = ended + 1, decoded + tree_run.decoded
            billed, probed = billed + run.usage.total_tokens, probed + run.usage.probe_tokens
        if start is None:
            width = max(width, worker.occupancy().running)
            start = (perf_counter(), worker.decoded, ended) if ended >= max(1, width) else None
    rate = (worker.decoded - start[1]) / (perf_counter() - start[0])
    started = ended + worker.occupancy().running
    worker.clear()
    return Throughput(
        billed_per_second=rate * billed / max(1, decoded),
        probe_share=probed / max(1, billed),
        samples=ended - start[2],
        batch=worker.max_batch,
        repeats_prompts=started > len(group.cases),
    )


def _units(group: Group, config: Config) -> Iterator[WorkItem]:
    """Give the instances again and again, with a new seed each time."""
    index = group.configs.index(config)
    cuts = [WHOLE] * len(group.cases) if group.cuts is None else group.cuts[0, :, index].tolist()
    prefixes = {cut: group.prompt_prefix(0, cut) for cut in set(cuts) - {SKIPPED}}
    for seed in count():
        for case, cut in zip(group.cases, cuts, strict=True):
            if cut != SKIPPED:
                yield WorkItem(prefix=prefixes[cut], case=case, seed=seed, configs=(index,))

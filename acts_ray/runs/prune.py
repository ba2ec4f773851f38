"""Drops the traces of old nights."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Literal, NamedTuple

from acts_analysis import AnalysisError
from acts_analysis.decide.nights import LAST_PASSED, REFERENCE, Night, last_passed, no_nights, read_nights, reference
from acts_ray.results.folder import RunFolder
from acts_ray.results.night_files import store_summary
from acts_ray.results.nights import has_finished
from acts_ray.results.pruning import drop_traces, trace_bytes
from acts_ray.support.errors import InputError


class Pruned(NamedTuple):
    night: str
    result: Literal["pruned", "spared", "refused"]
    size: int = 0  # of the traces that went, in bytes
    reason: str = ""


def prune(out: str, *, keep: int, dry_run: bool = False) -> Iterator[Pruned]:
    """Tell of each night that has traces and is not among the last `keep`. One that is refused stops no other."""
    if keep < 0:
        raise InputError(f"--keep is the number of latest nights to spare, 0 or more; got {keep}")
    if not (nights := read_nights(out)):
        raise no_nights(out)
    # The gate needs no traces, but whoever looks into a regression reads those of these two.
    spared = {
        night.name: role
        for night, role in ((last_passed(nights), LAST_PASSED), (reference(nights), REFERENCE))
        if night
    }
    for night in nights[: max(len(nights) - keep, 0)]:
        try:
            if size := trace_bytes(RunFolder(night.path)):
                yield _prune(night, size, spared.get(night.name), dry_run)
        except (InputError, AnalysisError) as error:
            yield Pruned(night.name, "refused", reason=str(error))


def _prune(night: Night, size: int, role: str | None, dry_run: bool) -> Pruned:
    if role:
        return Pruned(night.name, "spared", reason=f"it is {role}")
    folder = RunFolder(night.path)
    with nullcontext() if dry_run else folder.writing():
        if not has_finished(folder):
            return Pruned(night.name, "spared", reason="it is unfinished, and would resume from its traces")
        if not dry_run:
            drop_traces(folder)
            store_summary(folder)
    return Pruned(night.name, "pruned", size)

"""What the voting methods have in common."""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter

from acts_ray.decoding.traces import Trace
from acts_ray.methods.spec import Bound, Settings

_answer = attrgetter("answer")


def all_samples(settings: Settings, think: int) -> Bound:
    """Give the bound of a method that may finish all of its `samples`."""
    return Bound(traces=settings["samples"], answers=settings["samples"])


def votes(traces: Iterable[Trace]) -> Counter[int | None]:
    """Count the answers, in the order in which they are first seen. A trace with no answer does not vote."""
    counts = Counter(map(_answer, traces))
    counts.pop(None, None)
    return counts


def leader(traces: Iterable[Trace]) -> int | None:
    """Give the most frequent answer. A tie goes to the one that is seen first."""
    counts = votes(traces)
    return max(counts, key=counts.__getitem__, default=None)

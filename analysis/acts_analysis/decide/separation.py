"""Whether the data separate a recommended candidate from the others, and about how many more instances would."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acts_analysis.decide.crossfit import Scores, cheaper_than, z_for
from acts_analysis.decide.notes import points
from acts_analysis.stats.basics import TIE, Floats
from acts_analysis.stats.clusters import Clusters, or_alone
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.stats.paired import padded
from acts_analysis.support.labels import counted

_POWER = 0.84  # the normal quantile of 80%
_FINEST = 0.01  # no run is planned around a smaller distance from the limit, whose count would have no bound


class Verdict(NamedTuple):
    verdict: str
    reason: str
    more_instances: int | None = None


def within_budget(scores: Scores, fits: NDArray[np.bool_], chosen: int) -> Verdict:
    """Clear if no other candidate that fits can be better by more than the usual margin."""
    others = fits & (np.arange(len(fits)) != chosen)
    if not (count := int(others.sum())):
        return Verdict("only one", "No other configuration with enough results fits the budget.")
    leads, clusters = scores.values[:, others] - scores.values[:, [chosen]], scores.clusters
    # The chosen one is partly the luckiest, so the bound must hold against whichever is truly the best.
    z, (centre, error) = z_for(count), padded(leads, clusters)
    undecided, better = centre + z * error >= MARGIN, f"more than {points(MARGIN)} better"
    if not undecided.any():
        return Verdict("clear", f"No other configuration that fits the budget is {better}.")
    # Part of each gap is the chosen one's luck, which more instances would not repeat.
    gaps = np.maximum(-leads.mean(axis=0) - error, 0)
    more = _more(leads[:, undecided], MARGIN + gaps[undecided], z, clusters)
    which = f"{'any' if undecided.all() else f'{undecided.sum():,}'} of the {count:,} others"
    which = "the other one" if count == 1 else which
    reason = f"The data cannot separate the candidates: {which} within the budget could be {better}."
    return Verdict("cannot tell", f"{reason} {_would(more)}", more)


def within_loss(
    scores: Scores, names: Sequence[str], base: int, chosen: int, loss: float, low: float | None
) -> Verdict:
    """Clear if the chosen candidate's held-out interval, which ends at `low`, lies above `-loss`.

    The baseline itself is clear if all that cost less are shown to lose more.
    """
    values, costs, clusters = scores.values, scores.costs, scores.clusters
    cheaper, within = cheaper_than(costs, base), f"within {points(loss)} of the baseline"
    if not cheaper.any():
        return Verdict("only one", "No configuration with enough results costs less than the baseline.")
    changes, z = values - values[:, [base]], z_for(int(cheaper.sum()))
    means, spent = changes.mean(axis=0), costs.mean(axis=0)

    def more_for(index: int) -> int:
        # A lead over the baseline is as likely luck, so the count does not rely on it.
        return _more(changes[:, [index]], np.abs(np.minimum(means[[index]], 0) + loss), z, clusters)

    if low is None:
        centre, error = padded(changes, clusters)
        if not (undecided := cheaper & (centre + z * error >= -loss)).any():
            return Verdict("clear", f"Keep the baseline: no cheaper configuration is {within}.")
        more = more_for(int(np.where(undecided, means, -np.inf).argmax()))
        count = counted(int(undecided.sum()), "cheaper configuration")
        reason = f"Keep the baseline for now: {count} scored lower, but could still be {within}."
        return Verdict("cannot tell", f"{reason} {_would(more)}", more)
    # Evidence goes before cost, so a much cheaper one with less of it must not go unmentioned.
    hopeful = cheaper_than(costs, chosen) & (means + TIE > -loss)
    rival = int(np.where(hopeful, spent, np.inf).argmin()) if hopeful.any() else None
    cheap = "" if rival is None else f" {names[rival]} costs {1 - spent[rival] / spent[chosen]:.0%} less"
    if low <= -loss:
        more = more_for(chosen)
        reason = f"It is the best guess, but the data cannot show that it is {within}, which remains the safe choice."
        return Verdict("cannot tell", f"{reason} {_would(more)}{cheap and f'{cheap}, on weaker evidence.'}", more)
    if rival is None:
        return Verdict("clear", f"It is shown to be {within}.")
    more = more_for(rival)
    return Verdict("clear", f"It is shown to be {within}.{cheap} and may be too. {_would(more)}", more)


def _more(differences: Floats, distances: Floats, z: float, clusters: Clusters | None) -> int:
    """Further instances for an 80% chance that each column's bound clears a limit at that distance from its mean."""
    n, own = len(differences), or_alone(clusters, len(differences))
    # With one more instance or cluster that differs: that none of 16 does is little evidence that none will.
    variances = ((own.residuals(differences) ** 2).sum(axis=0) + own.typical**2) / (n + own.typical)
    needed = (variances * ((z + _POWER) / np.maximum(distances, _FINEST)) ** 2).max()
    more = max(float(needed) - n, n / 2, 10)
    unit = 10 ** (floor(log10(more)) - 1)
    return int(ceil(more / unit) * unit)


def _would(more: int) -> str:
    return f"About {more:,} more instances would tell."

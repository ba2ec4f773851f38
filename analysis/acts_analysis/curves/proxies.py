"""How well each label-free proxy follows accuracy over the demonstration counts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from acts_analysis.curves import shape
from acts_analysis.curves.choice import choose_among, signal_cells
from acts_analysis.curves.records import table
from acts_analysis.curves.signals import CURVE, PROXIES, Rows, source_column
from acts_analysis.support.arguments import checked

LABELS = "accuracy"

_KEY = dict.fromkeys([*CURVE, "signal"], pl.String)
_CURVES = _KEY | {"demos": pl.Int32, "value": pl.Float64, "chi": pl.Float64}
_CHECKS = _KEY | {"demos": pl.Int32} | dict.fromkeys(["n_c", "rank_correlation", "log_error"], pl.Float64)


class _Signal(NamedTuple):
    model: str
    task: str
    label: str
    signal: str


@checked
def proxy_curves(rows: Rows) -> pl.DataFrame:
    """Accuracy and each proxy that the rows allow, with χ, at each count that could be chosen. Pass one split."""
    found = []
    for key, cells in _signals(rows).items():
        usable = cells.filter("usable")
        chi = _chi(usable)
        points = usable.select("demos", "value").to_dicts()
        found += [key._asdict() | point | {"chi": chi.get(point["demos"])} for point in points]
    return table(found, _CURVES)


@checked
def proxy_checks(rows: Rows) -> pl.DataFrame:
    """For accuracy and each proxy: its N_c and the count that it chooses, and how it compares with accuracy.

    `rank_correlation` is Spearman's, of the proxy's χ with accuracy's. `log_error` is ln of the ratio of their N_c.
    """
    signals = _signals(rows)
    choices = {key: choose_among(cells, None if key.signal == LABELS else key.signal) for key, cells in signals.items()}
    found = []
    for key, choice in choices.items():
        row, truth = key._asdict() | choice._asdict(), key._replace(signal=LABELS)
        if key != truth and truth in signals:
            row["rank_correlation"] = _rank_correlation(
                *(_chi(signals[each].filter("usable")) for each in (key, truth))
            )
            row["log_error"] = shape.log_ratio(choice.n_c, choices[truth].n_c)
        found.append(row)
    return table(found, _CHECKS | {"reason": pl.String})


def _signals(rows: pl.DataFrame) -> dict[_Signal, pl.DataFrame]:
    found: dict[_Signal, pl.DataFrame] = {}
    for proxy in (None, *PROXIES):
        source = source_column(proxy)
        if source in rows.columns and rows[source].is_not_null().any():
            cells = signal_cells(rows, proxy).filter(pl.len().over(CURVE) > 1, pl.col("usable").any().over(CURVE))
            if source == "answer":  # one sample agrees with itself
                cells = cells.filter(pl.max("samples").over(CURVE) > 1)
            for own in cells.partition_by(CURVE):
                found[_Signal(**own.select(CURVE).row(0, named=True), signal=proxy or LABELS)] = own
    return {key: found[key] for key in sorted(found, key=lambda key: (key.model, key.task, key.label))}


def _chi(cells: pl.DataFrame) -> dict[int, float]:
    if len(cells) < shape.MIN_POINTS:
        return {}
    chi = shape.susceptibility(np.log(cells["demos"].to_numpy()), cells["value"].to_numpy())
    return dict(zip(cells["demos"], chi.tolist(), strict=True))


def _rank_correlation(one: dict[int, float], other: dict[int, float]) -> float | None:
    shared = [demos for demos in one if demos in other]
    values = np.round([[chi[demos] for demos in shared] for chi in (one, other)], 9)  # so that ties are ties
    if len(shared) < shape.MIN_POINTS or not np.ptp(values, axis=1).all():
        return None
    return float(spearmanr(values, axis=1).statistic)

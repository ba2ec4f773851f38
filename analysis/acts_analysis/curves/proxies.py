"""How well each label-free proxy follows accuracy over the demonstration counts."""

from typing import Any

import numpy as np
import polars as pl

from acts_analysis.columns import CELL, require
from acts_analysis.curves import shape
from acts_analysis.curves.choice import Choice, choose_among, signal_cells
from acts_analysis.curves.signals import CURVE, PROXIES, source_column

LABELS = "accuracy"

_KEY = dict.fromkeys([*CURVE, "signal"], pl.String)
_CURVES = _KEY | {"demos": pl.Int32, "value": pl.Float64, "chi": pl.Float64}
_CHECKS = _KEY | {"demos": pl.Int32} | dict.fromkeys(["n_c", "rank_correlation", "log_error"], pl.Float64)

Key = tuple[Any, ...]


def proxy_curves(rows: pl.DataFrame) -> pl.DataFrame:
    """Accuracy and each proxy that the rows allow, with χ, at each count that could be chosen. Pass one split."""
    found = []
    for key, cells in _signals(rows).items():
        usable = cells.filter("usable")
        chi = _chi(usable)
        found += [(*key, demos, value, chi.get(demos)) for demos, value in usable.select("demos", "value").rows()]
    return pl.DataFrame(found, _CURVES, orient="row")


def proxy_checks(rows: pl.DataFrame) -> pl.DataFrame:
    """For accuracy and each proxy: its N_c and the count that it chooses, and how it compares with accuracy.

    `rank_correlation` is Spearman's, of the proxy's χ with accuracy's. `log_error` is ln of the ratio of their N_c.
    """
    signals = _signals(rows)
    choices = {key: choose_among(cells, None if key[-1] == LABELS else key[-1]) for key, cells in signals.items()}
    found = []
    for key, choice in choices.items():
        truth, correlation, error = (*key[:-1], LABELS), None, None
        if key != truth and truth in signals:
            correlation = _spearman(*(_chi(signals[each].filter("usable")) for each in (key, truth)))
            error = _log_ratio(choice, choices[truth])
        found.append((*key, choice.demos, choice.n_c, correlation, error, choice.reason))
    return pl.DataFrame(found, _CHECKS | {"reason": pl.String}, orient="row")


def _signals(rows: pl.DataFrame) -> dict[Key, pl.DataFrame]:
    require(rows.columns, [*CELL, "instance_id"])
    found: dict[Key, pl.DataFrame] = {}
    for proxy in (None, *PROXIES):
        source = source_column(proxy)
        if source in rows.columns and rows[source].is_not_null().any():
            cells = signal_cells(rows, proxy).filter(pl.len().over(CURVE) > 1, pl.col("usable").any().over(CURVE))
            if source == "answer":  # one sample agrees with itself
                cells = cells.filter(pl.max("samples").over(CURVE) > 1)
            found |= {(*key, proxy or LABELS): own for key, own in cells.partition_by(CURVE, as_dict=True).items()}
    return dict(sorted(found.items(), key=lambda item: item[0][:-1]))


def _chi(cells: pl.DataFrame) -> dict[int, float]:
    if len(cells) < shape.MIN_POINTS:
        return {}
    chi = shape.susceptibility(np.log(cells["demos"].to_numpy()), cells["value"].to_numpy())
    return dict(zip(cells["demos"], chi.tolist(), strict=True))


def _spearman(one: dict[int, float], other: dict[int, float]) -> float | None:
    shared = [demos for demos in one if demos in other]
    if len(shared) < shape.MIN_POINTS:
        return None
    ranks = np.stack([pl.Series([chi[demos] for demos in shared]).round(9).rank() for chi in (one, other)])
    return float(np.corrcoef(ranks)[0, 1]) if np.ptp(ranks, axis=1).all() else None


def _log_ratio(one: Choice, other: Choice) -> float | None:
    return float(np.log(one.n_c / other.n_c)) if one.n_c and other.n_c else None

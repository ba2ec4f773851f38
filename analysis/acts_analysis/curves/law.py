"""The scaling law N_c = c·D / (1 − exp(−k/k₀)), by least squares in ln N_c."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from acts_analysis.curves.shape import TINY
from acts_analysis.stats.basics import Floats

# This far from every budget, k₀ no longer changes the law's shape.
_BELOW, _ABOVE = 10, 50


class Law(NamedTuple):
    c: float
    k0: float | None = None
    note: str | None = None

    def log_n_c(self, depth: Floats, budget: Floats) -> Floats:
        return np.log(self.c * depth) + (0 if self.k0 is None else _penalty(budget, self.k0))


def fit_law(depth: Floats, budget: Floats, n_c: Floats, shortened: bool) -> Law:
    """`budget` is infinite where there was no cap. `shortened` says whether any budget changed a prompt."""
    y = np.log(n_c / depth)
    c = float(np.exp(y.mean()))
    if not shortened:
        return Law(c, note="no budget shortened a prompt, so c is fitted alone")
    if len(np.unique(budget)) < 2:
        return Law(c, note="k₀ needs two budgets, so c is fitted alone")

    def misfit(log_k0: float | Floats) -> Floats:
        return (y - _penalty(budget, np.exp(log_k0)[..., None])).var(axis=-1)

    caps = budget[np.isfinite(budget)]
    grid = np.linspace(np.log(caps.min() / _BELOW), np.log(caps.max() * _ABOVE), 200)
    best = int(misfit(grid).argmin())
    if best == 0 or misfit(grid[best]) > y.var() - TINY:
        return Law(c, note="a smaller budget did not raise N_c, so c is fitted alone")
    last = best == len(grid) - 1
    k0 = float(np.exp(grid[best] if last else minimize_scalar(misfit, bounds=grid[[best - 1, best + 1]]).x))
    note = "N_c falls at least as fast as 1/k, so the data fix only the product c·k₀" if last else None
    return Law(c=float(np.exp((y - _penalty(budget, k0)).mean())), k0=k0, note=note)


def _penalty(budget: Floats, k0: float | Floats) -> Floats:
    return -np.log(-np.expm1(-budget / k0))

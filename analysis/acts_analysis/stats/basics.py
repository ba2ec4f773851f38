"""The level of every interval, and the type that every statistic takes."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)
TIE = 1e-9  # means closer than this differ by rounding alone

"""The ranges and names that several public functions take. `checked` enforces them."""

from math import inf
from typing import Annotated

from acts_analysis.support.arguments import Wanted, one_of

Count = Annotated[int, Wanted(words="a whole number from 0", holds=lambda n: n >= 0)]
Positive = Annotated[int, Wanted(words="a whole number from 1", holds=lambda n: n >= 1)]
Amount = Annotated[float, Wanted(words="a number above 0", holds=lambda x: 0 < x < inf)]
Probability = Annotated[float, Wanted(words="a probability from 0 to 1", holds=lambda x: 0 <= x <= 1)]
Loss = Annotated[float, Wanted(words="a share from 0 to 1, such as 0.02 for 2 points", holds=lambda x: 0 <= x < 1)]

Seed = Count
# With fewer, the ends of a 95% interval are too uncertain.
Resamples = Annotated[int, Wanted(words="a whole number from 100 to 100,000", holds=lambda n: 100 <= n <= 100_000)]
Interval = Annotated[str, one_of(["percentile", "bca"])]

Label = Annotated[str, Wanted(words="a label", holds=bool)]
ModelName = Annotated[str, Wanted(words="a model's name", holds=bool)]
Column = Annotated[str, Wanted(words="a column's name", holds=bool)]

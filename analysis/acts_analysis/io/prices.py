"""What a sample would cost alone. Prices are read from the manifest, so to change one computes nothing again."""

from typing import Any

import polars as pl

# Each count of tokens, with the rate that it is paid at.
_RATES = {"input_tokens": "input", "reread_tokens": "cached", "sampled_tokens": "output", "verifier_tokens": "verifier"}
COUNTS = list(_RATES)
RATES = pl.Schema({f"{rate}_price": pl.Float64 for rate in _RATES.values()})


def rates_of(config: dict[str, Any], prices: dict[str, dict[str, float] | None]) -> dict[str, float | None]:
    """Give a configuration's, from the prices of the models by name. A model's own ratings are in its other counts."""
    own, verifier = prices.get(config["model"]) or {}, config.get("verifier")
    found = own | {"verifier": (prices.get(verifier) or {}).get("input") if verifier else 0.0}
    return {f"{rate}_price": found.get(rate) for rate in _RATES.values()}


def price(rows: pl.DataFrame, rates: pl.DataFrame) -> pl.Series:
    """`rates` has a row for each of `rows`. A count or a rate that is not known gives no price."""
    if not set(COUNTS) <= set(rows.columns):
        return pl.repeat(None, len(rows), dtype=pl.Float64, eager=True).alias("price")
    parts = [rows[count] * rates[f"{rate}_price"] for count, rate in _RATES.items()]
    return (sum(parts[1:], parts[0]) / 1e6).alias("price")

"""The lengths of a judged sample's two outputs, which length control needs in place of the texts."""

import polars as pl

from acts_analysis.io.columns import optional

TEXTS = ["response", "gold", "meta"]


def measure(samples: pl.DataFrame) -> pl.DataFrame:
    """Replace the two outputs by the numbers that the fit needs."""
    response, gold, meta = (pl.lit(optional(samples, name, pl.String())) for name in TEXTS)
    ours, theirs = (text.str.len_chars().cast(pl.Float64) for text in (response, gold))
    difficulty = meta.str.json_path_match("$.difficulty").cast(pl.Float64, strict=False)
    return samples.with_columns(length_gap=ours - theirs, difficulty=difficulty).drop("response", "gold", strict=False)

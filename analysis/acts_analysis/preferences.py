"""Win rates against a reference, from a judge's preferences."""

import polars as pl

from acts_analysis.columns import CELL, standardize
from acts_analysis.length_control import Controlled, Judgments, length_controlled
from acts_analysis.summary import COUNTED, IS_TEST, instance_key, summarize

TEXTS = ["response", "gold", "meta"]
IS_JUDGED = pl.col("metric") == "win_rate"
IN_JUDGED_CELL = IS_JUDGED.any().over(CELL)  # a sample that failed may have no metric, and must still be counted

_CONTROLLED = {
    "lc_win_rate": pl.Float64,
    "lc_low": pl.Float64,
    "lc_high": pl.Float64,
    "lc_reason": pl.String,
    "lc_terms": pl.String,
}


def win_rates(samples: pl.DataFrame, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """Each cell's win rate and length-controlled win rate, from 0 to 1, for rows whose metric is `win_rate`.

    The length control reads `response`, `gold` and `meta`, which `load_samples` leaves out unless asked.
    """
    return measured_win_rates(measure(standardize(samples).filter(IN_JUDGED_CELL)), resamples, seed)


def measure(samples: pl.DataFrame) -> pl.DataFrame:
    """Replace the texts by the two numbers that the fit needs."""
    response, gold, meta = (pl.col(name) if name in samples.columns else pl.lit(None) for name in TEXTS)
    ours, theirs = (text.cast(pl.String).str.len_chars().cast(pl.Float64) for text in (response, gold))
    meta = meta.struct.json_encode() if samples.schema.get("meta") == pl.Struct else meta.cast(pl.String)
    difficulty = meta.str.json_path_match("$.difficulty").cast(pl.Float64, strict=False)
    return samples.with_columns(length_gap=ours - theirs, difficulty=difficulty).drop(TEXTS, strict=False)


def measured_win_rates(samples: pl.DataFrame, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """`win_rates` for judged rows that have been through `standardize` and `measure`."""
    cells = summarize(samples, resamples, seed)
    counted = samples.filter(IS_TEST, COUNTED).with_columns(instance_key(samples.lazy()).cast(pl.String))
    by_cell = counted.partition_by(CELL, as_dict=True)
    controlled = [_control(by_cell.get(cell), resamples, seed) for cell in cells.select(CELL).rows()]
    plain = {"score": "win_rate", "score_low": "ci_low", "score_high": "ci_high", "score_interval": "interval"}
    return cells.select(
        *CELL,
        "n",
        *(pl.col(old).alias(new) for old, new in plain.items()),
        *pl.DataFrame(controlled, _CONTROLLED, orient="row").get_columns(),
        *["samples", "failed", "ungraded", "simulated"],
    )


def _control(rows: pl.DataFrame | None, resamples: int, seed: int) -> tuple[float | str | None, ...]:
    if rows is None:
        return (*Controlled(reason="no sample has been judged"), None)
    if rows["length_gap"].has_nulls():
        return (*Controlled(reason="the lengths need `response` and `gold` in every row"), None)
    rows = rows.sort("instance", "score", "length_gap", "difficulty")
    difficulty = rows["difficulty"]
    usable = difficulty.is_finite().fill_null(False).all() and difficulty.n_unique() > 1
    judgments = Judgments(
        instance=rows["instance"].rle_id().cast(pl.Int64).to_numpy(),
        preference=rows["score"].to_numpy(),
        length_gap=rows["length_gap"].to_numpy(),
        difficulty=difficulty.to_numpy() if usable else None,
    )
    return (*length_controlled(judgments, resamples, seed), "length and difficulty" if usable else "length only")

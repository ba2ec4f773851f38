"""Win rates against a reference, from a judge's preferences."""

import polars as pl

from acts_analysis.columns import CELL, IS_JUDGED
from acts_analysis.length_control import Controlled, Judgments, length_controlled
from acts_analysis.results import Samples, as_results
from acts_analysis.summary import summarize

_CONTROLLED = {
    "lc_win_rate": pl.Float64,
    "lc_low": pl.Float64,
    "lc_high": pl.Float64,
    "lc_reason": pl.String,
    "lc_terms": pl.String,
}


def win_rates(samples: Samples, resamples: int = 1000, seed: int = 0, *, interval: str = "percentile") -> pl.DataFrame:
    """Each cell's win rate and length-controlled win rate, from 0 to 1, for cells whose metric is `win_rate`.

    The length control reads `response`, `gold` and `meta`, which `load_samples` leaves out unless asked.
    """
    results = as_results(samples).where(IS_JUDGED)
    cells = summarize(results, resamples, seed, interval=interval)
    by_cell = results.judged.partition_by(CELL, as_dict=True)
    controlled = [_control(by_cell.get(cell), resamples, seed) for cell in cells.select(CELL).rows()]
    judges = [source.manifest.judges if source.manifest else {} for source in results.sources]
    sources = cells.join(results.cells, on=CELL, maintain_order="left").select("source", "task").rows()
    plain = {"score": "win_rate", "score_low": "ci_low", "score_high": "ci_high", "score_interval": "interval"}
    return cells.select(
        *CELL,
        pl.Series("judge", [judges[source].get(task) for source, task in sources], pl.String),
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
    rows = rows.cast({"instance": pl.String}).sort("instance", "score", "length_gap", "difficulty")
    difficulty = rows["difficulty"]
    usable = difficulty.is_finite().fill_null(False).all() and difficulty.n_unique() > 1
    judgments = Judgments(
        instance=rows["instance"].rle_id().cast(pl.Int64).to_numpy(),
        preference=rows["score"].to_numpy(),
        length_gap=rows["length_gap"].to_numpy(),
        difficulty=difficulty.to_numpy() if usable else None,
    )
    return (*length_controlled(judgments, resamples, seed), "length and difficulty" if usable else "length only")

"""Win rates against a reference, from a judge's preferences."""

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL, IS_JUDGED
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.length_control import Controlled, Judgments, length_controlled
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.summary import summarize

_CONTROLLED = {
    "lc_win_rate": pl.Float64,
    "lc_low": pl.Float64,
    "lc_high": pl.Float64,
    "lc_reason": pl.String,
    "lc_terms": pl.String,
}


@checked
def win_rates(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Each cell's win rate and length-controlled win rate, from 0 to 1, for cells whose metric is `win_rate`.

    The length control reads `response`, `gold` and `meta`, which `load_samples` leaves out unless asked.
    """
    results = as_results(samples).where(IS_JUDGED)
    cells = summarize(results, resamples, seed, interval=interval)
    by_cell = results.judged.partition_by(CELL, as_dict=True)
    own = cells.select(CELL).join(results.cells, on=CELL, maintain_order="left")
    controlled = [
        _control(results, cell, by_cell.get(cell.select(CELL).row(0)), resamples, seed) for cell in own.iter_slices(1)
    ]
    judges = [source.manifest.judges if source.manifest else {} for source in results.sources]
    sources = own.select("source", "task").rows()
    plain = {"score": "win_rate", "score_low": "ci_low", "score_high": "ci_high", "score_interval": "interval"}
    return cells.select(
        *CELL,
        pl.Series("judge", [judges[source].get(task) for source, task in sources], pl.String),
        "n",
        *(pl.col(old).alias(new) for old, new in plain.items()),
        *pl.DataFrame(controlled, _CONTROLLED, orient="row").get_columns(),
        *["samples", "failed", "ungraded", "simulated"],
    )


def _control(
    results: Results, cell: pl.DataFrame, rows: pl.DataFrame | None, resamples: int, seed: int
) -> tuple[float | str | None, ...]:
    if rows is None:
        return (*Controlled(reason="no sample has been judged"), None)
    if rows["length_gap"].has_nulls():
        return (*Controlled(reason="the lengths need `response` and `gold` in every row"), None)
    rows = rows.sort("instance", "score", "length_gap", "difficulty")
    ((numbers, failed),) = results.keyed(cell, "failed")
    difficulty = rows["difficulty"]
    usable = difficulty.is_finite().fill_null(False).all() and difficulty.n_unique() > 1
    judgments = Judgments(
        instance=np.searchsorted(numbers, rows["instance"].to_numpy()),
        preference=rows["score"].to_numpy(),
        length_gap=rows["length_gap"].to_numpy(),
        difficulty=difficulty.to_numpy() if usable else None,
        finished=1 - failed,
        clusters=results.clusters_of(numbers),
    )
    return (*length_controlled(judgments, resamples, seed), "length and difficulty" if usable else "length only")

"""N_c by other estimators and on other grids, and the verdicts under other criteria."""

from collections.abc import Iterator

import polars as pl

from acts_analysis import curves
from acts_analysis.curves.signals import CURVE
from acts_analysis.report.blocks import Block, Column, Csv, Heading, Table, Text
from acts_analysis.report.data import Data
from acts_analysis.report.sections.curve_tables import table

TITLE = "Checks on N_c"

_ESTIMATORS = {"peak": "χ's peak", "smoothed": "smoothed slope", "change point": "change point", "sigmoid": "sigmoid"}
_LIMITS = {"peak_ratio": "peak over mean, 1.5", "width": "width, 2", "instability": "unstable resamples, 20%"}
_TALLIES = [
    Column("move", "change"),
    Column("threshold_like", "thresholds"),
    Column("changed", "verdicts changed"),
    Column("paper_threshold_like", "by the paper's rules"),
    Column("paper_changed", "verdicts changed"),
]
_MOVED = [
    Column("move", "change"),
    Column("paper_threshold_like", "paper's rules"),
    Column("threshold_like", "threshold"),
]


def blocks(data: Data) -> Iterator[Block]:
    how = {"resamples": data.options.resamples, "seed": data.options.seed}
    estimates = curves.threshold_estimators(data.results, **how)
    if estimates.is_empty():
        return
    subgrids, criteria = curves.threshold_subgrids(data.results, **how), curves.threshold_criteria(data.results, **how)
    yield Text(
        "A real threshold keeps its place under another estimator or grid. The sub-grids drop each count in turn, and "
        "then every other count. A change point is known only to lie between two counts."
    )
    ranges = subgrids.group_by(CURVE).agg(lowest=pl.min("n_c"), highest=pl.max("n_c"))
    wide = estimates.pivot("estimator", index=CURVE, values=["n_c", "n_c_low", "n_c_high"])
    columns = [
        *(
            Column(f"n_c_{key}", name, ".1f", low=f"n_c_low_{key}", high=f"n_c_high_{key}")
            for key, name in _ESTIMATORS.items()
        ),
        Column("lowest", "sub-grids, lowest", ".1f"),
        Column("highest", "highest", ".1f"),
    ]
    wide = wide.join(ranges, on=CURVE, how="left", maintain_order="left")
    caption = "N_c with 95% intervals. The sigmoid's is by the delta method. A dash is at or beyond the grid's edge."
    yield from table(wide, columns, caption)
    yield Csv("threshold_estimators", estimates)
    yield Csv("threshold_subgrids", subgrids)
    yield Csv("threshold_criteria", criteria)
    yield Heading("Criteria moved by a quarter")
    changed = criteria.group_by(CURVE).agg(pl.any("changed", "paper_changed"))
    yield Text(
        f"Moving the paper's three limits by ±25% changes our verdict on {changed['changed'].sum():,} of "
        f"{len(changed):,} curves, and the paper's on {changed['paper_changed'].sum():,}."
    )
    if len(moved := criteria.filter(pl.col("changed") | pl.col("paper_changed"))):
        yield Table(criteria.group_by(_move(), maintain_order=True).agg(pl.col(pl.Boolean).sum()), _TALLIES)
        yield from table(moved.with_columns(_move()), _MOVED, "The verdicts that change.", folded=True)


def _move() -> pl.Expr:
    together = pl.when(pl.col("factor") > 1).then(pl.lit("all stricter")).otherwise(pl.lit("all looser"))
    alone = pl.format("{} × {}", pl.col("criterion").replace(_LIMITS), "factor")
    return pl.when(pl.col("criterion") == "all").then(together).otherwise(alone).alias("move")

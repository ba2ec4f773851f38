"""One pass over all samples, which counts each cell's by kind and finds those that matter most."""

from typing import NamedTuple

import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.report.samples.kinds import KINDS, REFERENCES, flag
from acts_analysis.report.samples.listing import Listing

SAMPLES = 20_000

# Cells take turns. At each turn a cell gets one sample of the first kinds, and at every eighth one of the last.
_SPACING = {"lost": 1, "differs": 1, "failed": 2, "lost_to_nearest": 2, "won": 2, "ungraded": 4, "wrong": 8}
_OTHERS = 8
_AGAINST = ("lost", "differs")


class Survey(NamedTuple):
    counts: pl.DataFrame  # for each cell, a column for each kind
    chosen: pl.DataFrame  # `sample_id` and `total_tokens`, the most telling first, each followed by its baselines'


def survey(listing: Listing, recommended: pl.DataFrame) -> Survey:
    """All samples that speak against the `recommended` cells come first."""
    flags = {name: pl.col(flag(name)).cast(pl.Int64).sum() for name in KINDS}
    counts = [listing.results.cells.select(*CELL, **dict.fromkeys(KINDS, pl.lit(0, pl.Int64))).clear()]
    best = None
    recommended = recommended.select(*CELL, recommended=True)
    for number, rows in enumerate(listing.parts()):
        counts.append(rows.group_by(CELL).agg(**flags))
        ranked = _candidates(rows.join(recommended, on=CELL, how="left"), number)
        best = _first(ranked if best is None else pl.concat([best, ranked]))
    totals = pl.concat(counts).group_by(CELL).sum()
    if best is None:
        return Survey(totals, pl.DataFrame(schema={"sample_id": pl.String, "total_tokens": pl.Int64}))
    ids = pl.concat_list("sample_id", *(f"{name}_id" for name in REFERENCES))
    chosen = best.select("total_tokens", sample_id=ids).explode("sample_id").drop_nulls("sample_id")
    return Survey(totals, chosen.unique("sample_id", keep="first", maintain_order=True).head(SAMPLES))


def _candidates(rows: pl.DataFrame, part: int) -> pl.DataFrame:
    kind = pl.coalesce(pl.when(flag(name)).then(pl.lit(index)) for index, name in enumerate(_SPACING))
    is_against = pl.col("recommended").fill_null(False) & pl.any_horizontal(map(flag, _AGAINST))
    spacing = kind.replace_strict(dict(enumerate(_SPACING.values())), default=_OTHERS)
    return rows.select(
        *["sample_id", "total_tokens", *(f"{name}_id" for name in REFERENCES)],
        group=pl.struct(*CELL, kind=kind).hash(),
        spacing=spacing,
        later=pl.when(is_against).then(0).when("counted").then(1).otherwise(2),
        # Every cell prefers the same files and prompts, so that few files are read, and traces are shared.
        part=pl.lit(part),
        prompt=pl.struct("task", "instance_id", "ordering", "seed").hash(),
    )


def _first(rows: pl.DataFrame) -> pl.DataFrame:
    turn = pl.int_range(pl.len()).over("group") * pl.col("spacing")
    return rows.sort("part", "prompt").sort("later", turn, "spacing", maintain_order=True).head(SAMPLES)

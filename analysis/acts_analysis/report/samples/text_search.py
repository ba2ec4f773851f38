"""Finds the samples whose prompt or trace holds some text."""

import polars as pl

from acts_analysis.io.locations import Location, parts_of, scan

_BRANCH = ["unit_id", "branch_id"]
_PLACE = [*_BRANCH, "parent_id", "offset"]
_REACHED = pl.Schema({"unit_id": pl.String, "branch_id": pl.String, "needed": pl.Int64})


def pattern_for(text: str) -> str:
    """Match the text as it is written, in any letter case."""
    return f"(?i){pl.escape_regex(text)}"


def reached(run: Location, text: str) -> pl.DataFrame:
    """Give the branches that lead past the text, and how many of its tokens are `needed` for that."""
    files = parts_of(run, "traces")
    found = pl.concat([pl.DataFrame(schema=_REACHED), *(_matches(file, text) for file in files)])
    found = found.group_by(_BRANCH).agg(pl.min("needed"))
    if found.is_empty():
        return found
    children = pl.concat(_places(file, found["unit_id"].unique()) for file in files).unique(_BRANCH)
    latest, levels = found, [found]
    while len(latest):
        below = children.join(latest, left_on=["unit_id", "parent_id"], right_on=_BRANCH)
        latest = below.filter(pl.col("offset") >= pl.col("needed")).select(*_BRANCH, needed=pl.lit(0, pl.Int64))
        children = children.join(latest, on=_BRANCH, how="anti")
        levels.append(latest)
    return pl.concat(levels).group_by(_BRANCH).agg(pl.min("needed"))


def reads_it(samples: pl.DataFrame, branches: pl.DataFrame) -> pl.Series:
    """Say for each sample whether any of its candidates reads as far as one of the `reached` branches needs."""
    ends = samples.select("unit_id", "candidates").with_row_index().explode("candidates").unnest("candidates")
    found = ends.join(branches, on=_BRANCH).filter(pl.col("end") >= pl.col("needed"))
    return pl.int_range(len(samples), dtype=pl.UInt32, eager=True).is_in(found["index"].implode())


def _matches(file: Location, text: str) -> pl.DataFrame:
    pattern = pattern_for(text)
    with scan(file, [*_BRANCH, "start", "pieces", "injected_text"]) as rows:
        written = rows.filter(pl.col("injected_text").str.contains(pattern)).select(*_BRANCH, needed=0).collect()
        at = pl.col("pieces").list.join("").str.find(pattern)
        drawn = rows.select(*_BRANCH, "start", "pieces", at=at).drop_nulls("at").collect()
    ends = pl.col("pieces").list.eval(pl.element().str.len_bytes().cum_sum().cast(pl.Int64))
    before = (ends - (pl.col("at").cast(pl.Int64) + len(text.encode()))).list.eval(pl.element() < 0).list.sum()
    drawn = drawn.select(*_BRANCH, needed=pl.col("start") + before + 1)
    return pl.concat([written.cast(_REACHED), drawn.cast(_REACHED)])


def _places(file: Location, units: pl.Series) -> pl.DataFrame:
    with scan(file, _PLACE) as rows:
        return rows.select(_PLACE).filter(pl.col("unit_id").is_in(units.implode())).collect()

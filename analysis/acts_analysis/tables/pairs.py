"""Reads the pairs of cells that a user names, by label or by number."""

from collections.abc import Sequence
from typing import Annotated

import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.support.arguments import Wanted, shown
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import no_such
from acts_analysis.tables.baselines import PAIRS, labels_named

_Pair = Annotated[Sequence[str | int], Wanted(words="a pair", holds=lambda pair: len(pair) == 2)]
Pairs = Annotated[
    pl.DataFrame | Annotated[Sequence[_Pair], Wanted(words="some pairs", holds=bool)],
    Wanted(
        words="a list such as [('label', 'baseline label')], or a Polars DataFrame of `cell` and `baseline_cell`",
        columns=tuple(PAIRS),
    ),
]


def numbered_pairs(cells: pl.DataFrame, pairs: Pairs) -> pl.DataFrame:
    """Give `cell` and `baseline_cell` as numbers of these cells."""
    numbers, labels = set(cells["cell"]), cells["label"].unique().sort().to_list()

    def number(name: object) -> int:
        if isinstance(name, str) and (named := labels_named(labels, name)):
            if len(own := cells.filter(pl.col("label").is_in(named))) > 1:
                raise AnalysisError(_ambiguous(name, own))
            return own["cell"].item()
        if isinstance(name, str) and not name.isdecimal():
            raise AnalysisError(no_such("`pairs`", "a label or its first words", name, labels))
        if not isinstance(name, str | int | float) or isinstance(name, bool) or float(name) not in numbers:
            raise AnalysisError(f"`pairs` should hold labels, or numbers from results.cells['cell'], got {shown(name)}")
        return int(name)

    rows = pairs.select(PAIRS.names()).rows() if isinstance(pairs, pl.DataFrame) else pairs
    return pl.DataFrame([[number(name) for name in row] for row in rows], PAIRS, orient="row")


def _ambiguous(name: str, cells: pl.DataFrame) -> str:
    differing = [column for column in CELL if cells[column].n_unique() > 1]
    if "label" in differing:
        remedy = f"a whole label, such as {cells['label'][0]!r}"
    else:
        remedy = f"results.where({', '.join(f'{column}={cells[column][0]!r}' for column in differing)})"
    return (
        f"`pairs` should name single cells, got {name!r}, which names {len(cells):,} that differ in "
        f"{' and '.join(differing)}; pass {remedy}, or numbers from results.cells['cell']"
    )

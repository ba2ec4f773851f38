"""Whether a policy does better than simply spending less."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import COSTS, cell_panels
from acts_analysis.tables.rivals import rivals

TITLE = "At equal cost"

_RIVALS = {"cap": "a smaller thinking cap", "vote": "a smaller fixed vote"}
_VERDICTS = {"better": charts.GREEN, "as good": charts.BLUE, "cannot tell": charts.GREY, "worse": charts.RED}
_COLUMNS = [
    *[Column("against", "against"), Column("rival_accuracy", "rival, %", "points")],
    Column("gain", "gain, points", "+points", low="ci_low", high="ci_high", samples="counted"),
    *[Column("verdict", "verdict"), Column("reason", "remark")],
]


def blocks(data: Data) -> Iterator[Block]:
    options = data.options
    table = rivals(data.results, options.resamples, options.seed, margin=options.margin)
    if table.is_empty():
        return
    yield Csv("rivals", table)
    if not table["gain"].count():
        return
    yield Text(
        "Each policy less the two plain ways to spend as little: a smaller thinking cap, and a smaller fixed vote. A "
        "rival is read off the line between the two of its kind that cost just less and just more. The 95% "
        "intervals are paired, and not corrected for their number. "
        f"“As good” needs both ends within {100 * options.margin:g} points."
    )
    # A stopping policy costs less than any vote, and a vote more than any cap, which is not worth a row.
    has_either = pl.col("gain").count().over("model", "task", "label", "demos") > 0
    shown = table.filter(pl.col("gain").is_not_null() | ~has_either).with_columns(
        against=pl.col("rival").replace(_RIVALS)
    )
    yield from cell_panels(data, shown, _draw, _COLUMNS)


def _draw(rows: pl.DataFrame) -> Iterator[Block]:
    for rival, name in _RIVALS.items():
        own = rows.filter(pl.col("gain").is_not_null(), rival=rival).sort("gain", descending=True, maintain_order=True)
        if len(own):
            seen = {verdict: colour for verdict, colour in _VERDICTS.items() if verdict in own["verdict"]}
            scale = alt.Scale(domain=list(seen), range=list(seen.values()))
            colour, axis = (
                alt.Color("group:N", scale=scale, legend=charts.ABOVE),
                charts.points(f"gain over {name}, points"),
            )
            chart = charts.forest(
                own.with_columns(group="verdict"), "name", "gain", "ci_low", "ci_high", axis, color=colour, rules=[0]
            )
            yield Figure(f"gain-over-{rival}", chart, f"At equal {COSTS[own['cost'][0]]}, with 95% intervals.")

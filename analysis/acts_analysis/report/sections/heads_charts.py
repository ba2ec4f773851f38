"""The charts of the section on attention heads. This is no section itself."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.charts import BLUE, GREEN, GREY, INK, ORANGE, RED, Chart
from acts_analysis.report.sections.curve_charts import SIDE, Counts, legend, plot, rule, series
from acts_analysis.support.labels import clip

_BARE: dict[str, Any] = {"ticks": False, "domain": False, "labelPadding": 4}
_FAINT = 0.002  # attention below this is not drawn, which keeps the file small
_TITLES = {"patch": "Patched into the run with few", "ablate": "Zeroed in the run with many"}
_HEAD_SETS = {"selected": "selected heads", "induction": "induction heads", "all": "all heads"}


def correlations(selection: pl.DataFrame) -> Chart:
    layers, heads = selection["layer"].n_unique(), selection["head"].n_unique()
    side, reach = max(6, min(20, 500 // layers)), max(0.1, *selection["r"].drop_nulls().abs())

    def numbered(name: str, count: int) -> dict[str, Any]:
        axis = alt.Axis(title=name, values=list(range(0, count, -(-22 // side))), labelAngle=0, **_BARE)
        return {"axis": axis, "scale": alt.Scale(domain=list(range(count)))}

    place = alt.X("layer:O", **numbered("layer", layers)), alt.Y("head:O", **numbered("head", heads))
    scale = alt.Scale(domain=[-reach, 0, reach], range=[RED, "#f7f7f7", BLUE], interpolate="rgb")
    colour = alt.Color("r:Q", scale=scale, legend=alt.Legend(title="r", gradientLength=100, format=".1f"))
    tiles = alt.Chart(selection.drop_nulls("r").select("layer", "head", "r")).mark_rect().encode(*place, colour)
    outlines = alt.Chart(selection.filter("selected").select("layer", "head")).encode(*place)
    return plot(
        tiles, outlines.mark_rect(filled=False, stroke=INK, strokeWidth=1.8), width=side * layers, height=side * heads
    )


def overlaps(pairs: pl.DataFrame) -> Chart:
    """The lower triangle of the matrix."""
    cells = [
        (
            a,
            b,
            value,
            f"{value:.2f}" + ("*" if p is not None and p <= 0.05 else ""),
            "" if chance is None else f"({chance:.2f})",
        )
        for a, b, value, chance, p in pairs["a_name", "b_name", "jaccard", "chance", "p"].rows()
    ]
    long = any(len(name) > 9 for name in pairs["a_name"])
    base = alt.Chart(pl.DataFrame(cells, ["a", "b", "jaccard", "text", "chance"], orient="row")).encode(
        alt.X("a:N", sort=None, axis=alt.Axis(title=None, labelAngle=-20 if long and len(pairs) > 1 else 0, **_BARE)),
        alt.Y("b:N", sort=None, axis=alt.Axis(title=None, **_BARE)),
    )
    shade = alt.Scale(domain=[0, 1], range=["#eef5fb", "#56a5d8"], interpolate="rgb")
    return plot(
        base.mark_rect(stroke="white").encode(alt.Color("jaccard:Q", scale=shade, legend=None)),
        base.mark_text(color=INK, fontSize=12, dy=-6).encode(text="text:N"),
        base.mark_text(color="#52606d", fontSize=10, dy=8).encode(text="chance:N"),
        width=64 * pairs["a_name"].n_unique(),
        height=alt.Step(38),
    )


def effects(rows: pl.DataFrame) -> Chart:
    groups = alt.Scale(domain=["selected", "control"], range=[BLUE, GREY])
    rows = rows.with_columns(group=pl.col("target").replace_strict({"selected": "selected"}, default="control"))
    axis, colour = charts.points("change in accuracy, points"), alt.Color("group:N", scale=groups, legend=None)
    parts = [
        charts.forest(own, "name", "delta", "ci_low", "ci_high", axis, color=colour, rules=[0]).properties(
            title=_TITLES[kind], width=SIDE - 40
        )
        for (kind,), own in rows.group_by("kind", maintain_order=True)
    ]
    return alt.HConcatChart(hconcat=parts).resolve_scale(x="shared")


def by_layer(rows: pl.DataFrame) -> Chart:
    axis = charts.points("change in accuracy, points")
    base = alt.Chart(rows.select("name", "layer", "delta", "ci_low", "ci_high")).encode(
        alt.X("layer:O", axis=alt.Axis(title="layer", labelAngle=0, labelOverlap=True)),
        alt.XOffset("name:N", sort=None),
        legend(rows["name"].to_list(), colors=[GREEN, RED]),
    )
    bars = base.mark_rule(strokeWidth=1.8, opacity=0.6).encode(alt.Y("ci_low:Q", axis=axis), y2="ci_high:Q")
    dots = base.mark_point(size=30).encode(alt.Y("delta:Q", axis=axis))
    return plot(rule(), bars, dots, width=min(900, max(SIDE, 18 * rows["layer"].n_unique())))


def induction(curves: pl.DataFrame) -> Chart:
    counts = Counts(curves["demos"].to_list())
    name = pl.col("heads").replace(_HEAD_SETS)
    rows = curves.select(name=name, x=counts.place("demos"), y="score", low="ci_low", high="ci_high")
    colours = {
        title: colour
        for title, colour in zip(_HEAD_SETS.values(), (BLUE, ORANGE, GREY), strict=True)
        if title in rows["name"]
    }
    colour = legend(list(colours), colors=list(colours.values()))
    return plot(*series(rows, counts.x(), alt.Axis(title="induction score", tickCount=6), colour, zero=True))


def attention(pictures: pl.DataFrame) -> Chart:
    return alt.HConcatChart(hconcat=[_picture(row) for row in pictures.iter_rows(named=True)])


def _picture(row: dict[str, Any]) -> alt.LayerChart:
    weights, span, length = np.array(row["attention"]), row["span"], row["prompt_tokens"]
    # Numbered, since a token can come twice.
    names = [f"{index:03}" + clip(piece.replace("\n", "\\n"), 14) for index, piece in enumerate(row["pieces"])]
    cells = [
        (names[token], int(place * span), int(min((place + 1) * span, length)), float(weights[token, place]))
        for token, place in np.argwhere(weights >= _FAINT)
    ]
    x = alt.X("start:Q", scale=alt.Scale(domain=[0, length], nice=False))
    x = x.axis(title="position attended to", grid=False, tickCount=6)
    labels = alt.Axis(title=None, labelExpr="slice(datum.label, 3)", labelFontSize=10, style="numbered", **_BARE)
    shade = alt.Scale(type="log", domain=[_FAINT, 1], range=["#f2f7fb", "#04345c"], interpolate="rgb")
    key = alt.Legend(title="attention", values=[0.01, 0.1, 1], format="~g", gradientLength=100)
    tiles = alt.Chart(pl.DataFrame(cells, ["token", "start", "end", "weight"], orient="row")).mark_rect()
    y = alt.Y("token:N", scale=alt.Scale(domain=names), axis=labels)
    query = alt.Chart(pl.DataFrame({"start": [length - row["query_tokens"]]}))
    return plot(
        tiles.encode(x, y, alt.Color("weight:Q", scale=shade, legend=key), x2="end:Q"),
        query.mark_rule(color=RED, strokeDash=[4, 3]).encode(x),
        height=alt.Step(11),
    ).properties(title=f"N = {row['demos']}")

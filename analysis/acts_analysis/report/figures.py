"""Renders a chart to SVG, with no browser and no network."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import altair as alt
import vl_convert

from acts_analysis.report.charts import LONGEST_NAME, THEME, Chart

# XML cannot hold these, even escaped.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_TALL = 25  # rows, beyond which an axis at the bottom is out of sight of the first ones


def to_svg(chart: Chart) -> str:
    with alt.data_transformers.enable("default", max_rows=None):
        spec = _writable(chart.to_dict(validate=False) | {"config": THEME})
    # Measuring 50 long names is nine tenths of the work. So they are laid out at size 0, in room kept for them.
    for field, axis in _row_axes(spec | {"datasets": None}):
        names = {str(row[field]) for rows in spec.get("datasets", {}).values() for row in rows if field in row}
        axis["minExtent"] = axis["labelPadding"] + _room(names)
        if len(names) > _TALL:
            spec["config"]["axisX"] = {"orient": "top"}
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return re.sub(r'(<text [^<>]*)font-size="0px"', r'\1font-size="11px" dy="3.5"', svg)


def with_title(svg: str, title: str) -> str:
    """For a figure that is used alone: what it is of, and whether it is simulated."""
    if not title:
        return svg
    size = ElementTree.fromstring(svg[: svg.index(">")] + "/>").attrib
    width, height = max(float(size["width"]), 16 + _width(title)), float(size["height"]) + 22
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}"><rect width="100%" height="100%" fill="white"/>'
        f'<text x="8" y="17" font-family="{THEME["font"]}" font-size="11px" fill="#52606d">'
        f'{escape(_writable(title))}</text><g transform="translate(0,22)">{svg}</g></svg>'
    )


def _row_axes(part: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The field and the axis of each `row_axis` that shows its names."""
    if isinstance(part, dict) and (axis := part.get("axis")) and axis.get("labelFontSize") == 0 and axis["labels"]:
        yield part["field"], axis
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _row_axes(each)


def _room(names: set[str]) -> int:
    half = LONGEST_NAME // 2
    return max((_width(name if len(name) <= LONGEST_NAME else name[:half] + name[-half:]) for name in names), default=0)


def _width(text: str) -> int:
    """A little more than its pixels in Arial at size 11."""
    narrow, usual = (len(re.findall(letters, text)) for letters in (r"[ ijlftr.,:()·-]", r"[a-eghknopqsuvxyz0-9_=]"))
    return round(3.6 * narrow + 6.2 * usual + 11.2 * (len(text) - narrow - usual))


def _writable(value: Any) -> Any:
    if isinstance(value, str):
        return _UNWRITABLE.sub(" ", value)
    if isinstance(value, dict):
        return {key: _writable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_writable(each) for each in value]
    return None if isinstance(value, float) and not abs(value) < float("inf") else value

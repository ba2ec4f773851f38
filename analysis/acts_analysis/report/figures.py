"""Renders a chart to SVG, with no browser and no network."""

import re
from typing import Any

import altair as alt
import vl_convert

from acts_analysis.report.charts import THEME, Chart

# XML cannot hold these, even escaped.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def to_svg(chart: Chart, title: str) -> str:
    """The title lets the figure stand alone: it says what it is of, and whether that is simulated."""
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False) | {"config": THEME}
    if title:
        spec["title"] = title
    return vl_convert.vegalite_to_svg(_writable(spec), allowed_base_urls=[])


def _writable(value: Any) -> Any:
    if isinstance(value, str):
        return _UNWRITABLE.sub(" ", value)
    if isinstance(value, dict):
        return {key: _writable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_writable(each) for each in value]
    return None if isinstance(value, float) and not abs(value) < float("inf") else value

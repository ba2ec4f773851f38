"""Turns a chart into what the page draws, and into SVG and PDF with no browser and no network."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import altair as alt
import vl_convert

from acts_analysis.report.charts import THEME, Chart

Spec = dict[str, Any]

# XML cannot hold these, even escaped.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """A figure as a file. Its `title` lets it stand alone: it says what it is of, and whether that is simulated."""

    spec: Spec
    title: str
    left_out: Collection[str] = ()  # values of `name` in its data

    @cached_property
    def svg(self) -> bytes:
        datasets = {
            key: [row for row in rows if row.get("name") not in self.left_out]
            for key, rows in self.spec["datasets"].items()
        }
        spec = self.spec | {"config": THEME, "datasets": datasets} | ({"title": self.title} if self.title else {})
        return vl_convert.vegalite_to_svg(writable(spec), allowed_base_urls=[]).encode()

    @cached_property
    def pdf(self) -> bytes:
        return vl_convert.svg_to_pdf(self.svg.decode())


def spec_of(chart: Chart) -> Spec:
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False)
    return writable({"datasets": {}} | {key: value for key, value in spec.items() if key not in ("config", "$schema")})


def writable(value: Any) -> Any:
    """Replace what XML or JSON cannot hold, at any depth."""
    if isinstance(value, str):
        return _UNWRITABLE.sub(" ", value)
    if isinstance(value, dict):
        return {key: writable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [writable(each) for each in value]
    return None if isinstance(value, float) and not abs(value) < float("inf") else value

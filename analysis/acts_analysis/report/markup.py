"""Fills the page's template, and puts its styles and scripts inside it."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib import resources
from typing import Any

import jinja2
import vl_convert
from markupsafe import Markup

from acts_analysis.report.table_text import show

_STYLES = ["page", "decision", "tables", "charts", "samples"]
# They share one scope, and the last one starts the page.
_SCRIPTS = [
    *["dom", "address", "choices", "downloads", "tables", "chart_layout", "chart_marks", "charts"],
    *["trace", "trace_plot", "sample_sources", "sample_pane", "sample_list", "samples", "live", "page"],
]
_CREDIT = "Vega, Vega-Lite and Vega-Embed: copyright University of Washington Interactive Data Lab, BSD 3-Clause"


def render(*, is_served: bool, has_charts: bool, **values: Any) -> bytes:
    """Only these scripts may run, and only a served page may ask for anything, and that of its own server."""
    scripts = [*([_vega()] if has_charts else []), _joined("scripts", _SCRIPTS, "js")]
    hashes = " ".join(f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" for script in scripts)
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {hashes}; base-uri 'none'"
    policy += "; form-action 'none'" + ("; connect-src 'self'" if is_served else "")
    html = (
        _templates()
        .get_template("page.html")
        .render(
            **values,
            is_served=is_served,
            policy=policy,
            style=Markup(_joined("styles", _STYLES, "css")),
            scripts=map(Markup, scripts),
        )
    )
    return html.encode(errors="replace")


@cache
def _vega() -> str:
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    return f"// {_CREDIT}\n{bundle}"


def _joined(folder: str, names: list[str], suffix: str) -> str:
    files = resources.files("acts_analysis.report") / folder
    return "\n".join((files / f"{name}.{suffix}").read_text("utf-8") for name in names)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("acts_analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["show"] = show
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    return templates

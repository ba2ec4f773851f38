"""Lays sections out as one HTML file, and collects the tables and figures that go beside it."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from importlib import resources
from itertools import count
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from acts_analysis.report.blocks import Block, Csv, Figure, Note, Panel, Table
from acts_analysis.report.figures import to_svg
from acts_analysis.report.files import csv_bytes, slug
from acts_analysis.report.table_text import show, show_table
from acts_analysis.support.labels import clip, some

Item = dict[str, Any]


class Page:
    """Takes sections one by one. `files` then holds all that the report's folder should."""

    def __init__(self, simulated: Collection[str]) -> None:
        self.simulated = simulated  # models
        self.files: dict[str, bytes] = {}
        self.warnings: list[str] = []
        self._sections: list[Item] = []

    def add(self, title: str, blocks: Iterable[Block]) -> None:
        before = set(self.files)
        items = [item for item in self._items(blocks, {}) if item["kind"] != "csv"]
        if items:
            tables = [name for name in self.files if name not in before and name.endswith(".csv")]
            self._sections.append({"id": slug(title), "title": title, "blocks": items, "tables": tables})

    def finish(self, title: str, subtitle: str, notes: Sequence[str]) -> dict[str, bytes]:
        folder = resources.files("acts_analysis.report") / "templates"
        style, script = (
            "".join((folder / f"{name}.{kind}").read_text("utf-8") for name in ("page", "viewer"))
            for kind in ("css", "js")
        )
        html = (
            _templates()
            .get_template("page.html")
            .render(
                title=title,
                subtitle=subtitle,
                notes=notes,
                simulated=sorted(self.simulated),
                sections=self._sections,
                style=Markup(style),
                script=Markup(script),
                script_hash=b64encode(sha256(script.encode()).digest()).decode(),
            )
        )
        return {**self.files, "index.html": html.encode(errors="replace")}

    def _items(self, blocks: Iterable[Block], keys: Mapping[str, Any], detail: str = "") -> Iterator[Item]:
        for block in blocks:
            item: Item = {"kind": type(block).__name__.lower(), "block": block}
            match block:
                case Note(text, warning=True):
                    self.warnings.append(text)
                case Csv(name, rows):
                    self._write_table(name, rows)
                case Table():
                    item["shown"] = show_table(block, self.simulated)
                    if block.csv:
                        self._write_table(block.csv, block.rows)
                case Figure():
                    item |= self._write_figure(block, keys, detail)
                case Panel():
                    item["title"] = _title(block.keys)
                    item["simulated"] = block.keys.get("model") in self.simulated
                    item["blocks"] = list(self._items(block.blocks, {**keys, **block.keys}, block.detail))
            yield item

    def _write_table(self, name: str, rows: pl.DataFrame) -> None:
        if self.simulated and "model" in rows.columns and "simulated" not in rows.columns:
            rows = rows.with_columns(simulated=pl.col("model").cast(pl.String).is_in(list(self.simulated)))
        self.files[self._free_name(slug(name), ".csv")] = csv_bytes(rows)

    def _write_figure(self, figure: Figure, keys: Mapping[str, Any], detail: str) -> Item:
        name = self._free_name("figures/" + slug(f"{figure.name} {_title(keys)}"), ".svg")
        simulated = keys["model"] in self.simulated if "model" in keys else bool(self.simulated)
        mark = "Simulated" if "model" in keys else f"Simulated, where it is of {some(sorted(self.simulated))}"
        title = " · ".join(filter(None, [mark if simulated else "", _title(keys), detail]))
        self.files[name] = to_svg(figure.chart, title).encode()
        # As an image, an SVG can run no script and load nothing.
        return {"file": name, "image": b64encode(self.files[name]).decode()}

    def _free_name(self, stem: str, suffix: str) -> str:
        names = (f"{stem}{'' if number == 1 else f'-{number}'}{suffix}" for number in count(1))
        return next(name for name in names if name not in self.files)


def _title(keys: Mapping[str, Any]) -> str:
    named = ("model", "task", "label", "suite", "title")
    return " · ".join(clip(str(value), 120) if key in named else f"{key} {value}" for key, value in keys.items())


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
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates

"""Lays sections out as one HTML page, and collects the tables and figures that go beside it."""

from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import polars as pl

from acts_analysis.report.blocks import ROWS, Block, Csv, Figure, Note, Panel, Table
from acts_analysis.report.catalog import Catalog, Choice
from acts_analysis.report.charts import THEME
from acts_analysis.report.figures import Drawing, spec_of, writable
from acts_analysis.report.files import csv_bytes, slug
from acts_analysis.report.markup import render
from acts_analysis.report.samples.branches import LEVELS
from acts_analysis.report.samples.kinds import KINDS
from acts_analysis.report.table_markup import ESCAPES, to_latex, to_markdown
from acts_analysis.report.table_text import show_columns
from acts_analysis.support.labels import clip, some

Item = dict[str, Any]

FILED = 4  # figures of one name that are also written as files, which is slow
_NAMED = ("model", "task", "label", "suite", "line")  # keys of a panel whose values speak for themselves
_GROUPS = ("model", "task", "line")


@dataclass(kw_only=True)
class Page:
    """Takes sections one by one. It is then written as `files`, or `served`."""

    title: str
    subtitle: str
    choices: Sequence[Choice]
    catalog: Catalog
    simulated: Collection[str]  # models
    notes: list[str] = field(default_factory=list)  # what a reader must know; the sections add their warnings
    texts: dict[str, bytes] = field(default_factory=dict)  # the files of its tables
    drawings: dict[str, Drawing] = field(default_factory=dict)  # by their files' names, without a suffix
    _sections: list[Item] = field(default_factory=list)
    _tables: list[Item] = field(default_factory=list)
    _figures: list[Item] = field(default_factory=list)

    def add(self, title: str, blocks: Iterable[Block]) -> None:
        """A section with no table, figure or widget has nothing to say. Only its files and its warnings stay."""
        files, tables = set(self.texts), len(self._tables)
        items = list(self._items(blocks, title, {}, ""))
        own = self._tables[tables:]
        for suffix, write in (("md", to_markdown), ("tex", to_latex)) if own else ():
            text = "\n".join(write(table["title"], table["columns"]) for table in own)
            self.texts[f"tables/{slug(title)}.{suffix}"] = text.encode(errors="replace")
        if _shows_something(items):
            names = [name for name in self.texts if name not in files]
            self._sections.append({"id": slug(title), "title": title, "blocks": items, "files": names})

    def files(self, samples: str = "") -> dict[str, bytes]:
        """Give all that the report's folder holds. `samples` are those to go into the page, as packed."""
        files, seen, figures = dict(self.texts), Counter[str](), []
        for figure in self._figures:
            seen[figure["name"]] += 1
            if seen[figure["name"]] <= FILED:
                drawing = self.drawings[figure["file"]]
                files |= {f"{figure['file']}.svg": drawing.svg, f"{figure['file']}.pdf": drawing.pdf}
                figure = figure | {"pdf": b64encode(drawing.pdf).decode()}
            figures.append(figure)
        return files | {"index.html": self._html(figures, samples=samples, version=None)}

    def served(self, version: int) -> bytes:
        """Give the page that asks its server for samples, for PDF files, and whether there is a later `version`."""
        return self._html(self._figures, samples="", version=version)

    def _html(self, figures: Sequence[Item], *, samples: str, version: int | None) -> bytes:
        data = {
            "version": version,
            "choices": [choice._asdict() for choice in self.choices],
            "cells": self.catalog.entries,
            "simulated": sorted(self.simulated),
            "kinds": {name: kind.title for name, kind in KINDS.items()},
            "levels": LEVELS,
            "escapes": ESCAPES,
            "theme": THEME,
            "tables": self._tables,
            "figures": figures,
        }
        return render(
            is_served=version is not None,
            has_charts=bool(figures),
            page=self,
            sections=self._sections,
            data=data,
            samples=samples,
        )

    def _items(self, blocks: Iterable[Block], section: str, keys: Mapping[str, Any], detail: str) -> Iterator[Item]:
        for block in blocks:
            item: Item = {"kind": type(block).__name__.lower(), "block": block}
            match block:
                case Note(text, warning=True):
                    self.notes.append(text)
                case Csv(name, rows):
                    self._write_csv(name, rows)
                    continue
                case Table():
                    if block.csv:
                        self._write_csv(block.csv, block.rows)
                    if not (table := self._table(block, section, keys, detail))["columns"]:
                        continue
                    item["number"] = len(self._tables)
                    self._tables.append(table)
                case Figure():
                    item["number"] = len(self._figures)
                    self._figures.append(self._figure(block, keys, detail))
                case Panel():
                    item |= {"title": _title(block.keys), "simulated": block.keys.get("model") in self.simulated}
                    item["groups"] = {key: block.keys[key] for key in _GROUPS if key in block.keys}
                    item["blocks"] = list(self._items(block.blocks, section, {**keys, **block.keys}, block.detail))
            yield item

    def _write_csv(self, name: str, rows: pl.DataFrame) -> None:
        if self.simulated and "model" in rows.columns and "simulated" not in rows.columns:
            rows = rows.with_columns(simulated=pl.col("model").cast(pl.String).is_in(list(self.simulated)))
        self.texts[_free_name(slug(name), ".csv", self.texts)] = csv_bytes(rows)

    def _table(self, table: Table, section: str, keys: Mapping[str, Any], detail: str) -> Item:
        rows = table.rows.head(ROWS)
        part = f"the first {len(rows):,} of {len(table.rows):,} rows" if len(rows) < len(table.rows) else ""
        return {
            "file": slug(f"{section} {_title(keys)}"),
            "title": " · ".join(filter(None, [section, self._heading(keys, detail), table.caption, part])),
            "part": part,
            "columns": show_columns(table, self.simulated),
            "cells": self.catalog.numbers(rows, keys),
            "groups": {key: rows[key].to_list() for key in _GROUPS if key in rows.columns and key not in keys},
            "names_cells": "demos" in rows.columns,
            "simulated": self._simulated(rows, keys),
            "members": rows["members"].to_list() if "members" in rows.columns else None,
        }

    def _figure(self, figure: Figure, keys: Mapping[str, Any], detail: str) -> Item:
        cells = pl.DataFrame(schema={"name": pl.String}) if figure.cells is None else figure.cells
        cells = cells.unique("name", keep="first", maintain_order=True)
        names, title = writable(cells["name"].to_list()), self._heading(keys, detail)
        left_out = set(names[figure.most :] if figure.most else ())
        part = f"the {figure.most} most accurate of {len(names):,} configurations" if left_out else ""
        file = _free_name("figures/" + slug(f"{figure.name} {_title(keys)}"), "", self.drawings)
        spec = spec_of(figure.chart)
        self.drawings[file] = Drawing(spec=spec, title=" · ".join(filter(None, [title, part])), left_out=left_out)
        return {
            "name": figure.name,
            "file": file,
            "title": writable(title),
            "spec": spec,
            "cells": list(zip(names, self.catalog.numbers(cells, keys) or (), strict=False)),
            "most": figure.most,
            "names_cells": "demos" in cells.columns,
        }

    def _simulated(self, rows: pl.DataFrame, keys: Mapping[str, Any]) -> list[bool] | None:
        """Say of each row whether its model is simulated, if any is."""
        models = rows["model"].to_list() if "model" in rows.columns else [keys.get("model")] * len(rows)
        found = [model in self.simulated for model in models]
        return found if any(found) else None

    def _heading(self, keys: Mapping[str, Any], detail: str) -> str:
        simulated = keys["model"] in self.simulated if "model" in keys else bool(self.simulated)
        mark = "Simulated" if "model" in keys else f"Simulated, where it is of {some(sorted(self.simulated))}"
        return " · ".join(filter(None, [mark if simulated else "", _title(keys), detail]))


def _shows_something(items: Iterable[Item]) -> bool:
    return any(
        item["kind"] in ("table", "figure", "widget") or _shows_something(item.get("blocks", ())) for item in items
    )


def _free_name(stem: str, suffix: str, taken: Container[str]) -> str:
    names = (f"{stem}{'' if number == 1 else f'-{number}'}{suffix}" for number in count(1))
    return next(name for name in names if name not in taken)


def _title(keys: Mapping[str, Any]) -> str:
    return " · ".join(clip(str(value), 120) if key in _NAMED else f"{key} {value}" for key, value in keys.items())

"""The configurations of a report and their settings, which the reader chooses among."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import polars as pl

from acts_analysis.decide.policy import mapping_of
from acts_analysis.io.columns import CELL, SETTINGS
from acts_analysis.io.schemas import UNCAPPED
from acts_analysis.report.samples.kinds import KINDS
from acts_analysis.support.labels import by_numbers, clip

Row = dict[str, Any]

_PLAIN = {"prompt": "prompt", "demos": "demos", "think_budget": "thinking budget", "answer_budget": "answer budget"}
_PLAIN |= {"prompt_budget": "prompt budget"}
_NO_CELLS = pl.DataFrame(schema=dict.fromkeys([*CELL, "name"], pl.String))
_LONGEST = 80  # characters of a setting's value


class Choice(NamedTuple):
    """Something to choose by, in every section. The `key` of a setting starts with `set.`."""

    key: str
    title: str
    values: list[str]


class Catalog:
    """`cells` has `CELL`, a short `name`, and any of the columns of `SETTINGS` and of `KINDS`, which are counts."""

    def __init__(self, cells: pl.DataFrame = _NO_CELLS) -> None:
        self._cells = cells.select(CELL).with_row_index("number")
        rows = cells.with_columns(**{name: None for name in SETTINGS if name not in cells.columns}).to_dicts()
        self._values = _with_defaults([_values(row) for row in rows])
        self.choices = list(_choices(self._values))
        varying = {choice.key for choice in self.choices}
        self.entries = [
            {name: row[name] for name in [*CELL, "name"]}
            | {"values": {key: value for key, value in values.items() if key in varying - {"model", "task"}}}
            | {"counts": {kind: row[kind] for kind in KINDS if row.get(kind)}}
            for row, values in zip(rows, self._values, strict=True)
        ]

    def numbers(self, rows: pl.DataFrame, keys: Mapping[str, Any]) -> list[int | None] | None:
        """Give each row's place in `entries`, by as much of a cell as the row and its panel's `keys` name."""
        given = rows.with_columns(**{key: pl.lit(keys[key]) for key in CELL if key in keys and key not in rows.columns})
        if "label" not in given.columns:
            return None
        on = [key for key in CELL if key in given.columns]
        given = given.select(on).cast({key: self._cells.schema[key] for key in on}, strict=False)
        known = self._cells.unique(on, keep="first")
        return given.join(known, on=on, how="left", maintain_order="left")["number"].to_list()

    def matching(self, choices: Mapping[str, str]) -> pl.DataFrame | None:
        """Give the cells that have all these values, or None for all. `label` and `demos` name a configuration."""
        if not choices:
            return None
        kept = [
            choices.items() <= (values | {"label": entry["label"], "demos": str(entry["demos"])}).items()
            for values, entry in zip(self._values, self.entries, strict=True)
        ]
        return self._cells.filter(pl.Series(kept, dtype=pl.Boolean))


def _values(row: Row) -> dict[str, str]:
    mappings = [mapping_of(row[name]) or {} for name in ("params", "prompt_params", "sampling")]
    settings = {key: value for mapping in mappings for key, value in mapping.items()}
    settings |= {title: "no cap" if row[name] == UNCAPPED else row[name] for name, title in _PLAIN.items()}
    texts = {f"set.{key}": _brief(_text(value)) for key, value in settings.items() if value is not None}
    # Another harness's file may name no method, and then each label stands for one.
    return {"model": row["model"], "task": row["task"], "method": row["method"] or row["label"]} | texts


def _with_defaults(cells: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """A setting that only some of a method's configurations name tells them from the others too."""
    defaults: dict[str, dict[str, str]] = defaultdict(dict)
    for values in cells:
        defaults[values["method"]] |= dict.fromkeys(values, "default")
    return [defaults[values["method"]] | values for values in cells]


def _choices(cells: Sequence[Mapping[str, str]]) -> Iterator[Choice]:
    for key in dict.fromkeys(key for values in cells for key in values):
        found = list(dict.fromkeys(values[key] for values in cells if key in values))
        if len(found) > 1:
            is_setting = key.startswith("set.")
            title = key.removeprefix("set.") if is_setting else key.capitalize()
            yield Choice(key, title, found if key == "method" else sorted(found, key=by_numbers))


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _brief(text: str) -> str:
    """Two long texts that begin alike must stay apart."""
    digest = sha256(text.encode(errors="replace")).hexdigest()[:8]
    return text if len(text) <= _LONGEST else f"{clip(text, _LONGEST)} {digest}"

"""Chooses the cell that each cell is compared with."""

import json
import re
from math import inf, log
from typing import Any

import polars as pl

from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.labels import some
from acts_analysis.support.names import no_such

Cell = dict[str, Any]

PAIRS = pl.Schema({"cell": pl.UInt32, "baseline_cell": pl.UInt32})

_USUAL = r"(?i)^(baseline|greedy|control|default|vanilla)\b"  # in the labels of other harnesses
_STYLES = {"raw": 0, "cot": 1, "direct": 2}  # the plain prompts, best reference first
_FRAMING = ("system", "template")
_BUDGETS = ["think_budget", "answer_budget", "prompt_budget"]


def baseline_pairs(cells: pl.DataFrame, baseline: str | None) -> pl.DataFrame:
    """`cell` and `baseline_cell` for the cells with results that have a baseline in their own model and task."""
    named = _named(cells, baseline)
    cells = cells.select(
        *["cell", "model", "task", "label", "demos", "n", "method", "params", "prompt", "prompt_params", *_BUDGETS],
        named=named,
    )
    pairs = []
    for group in cells.partition_by("model", "task"):
        rows = [row | {"settings": _settings(row["prompt_params"])} for row in group.to_dicts()]
        candidates = _candidates(rows, baseline)
        for row in rows:
            if row["n"] and (chosen := _choose(row, candidates, chain=baseline is None)) is not None:
                pairs.append((row["cell"], chosen["cell"]))
    return pl.DataFrame(pairs, PAIRS, orient="row")


def main_baselines(cells: pl.DataFrame, baseline: str | None) -> dict[tuple[str, str], list[Cell]]:
    """For each model and task, the cell that all others meet: the plainest, with the largest budgets and most demos.

    Where the recorded settings do not single out a label, there is a cell for each that could be it.
    """
    found = {}
    for key, group in cells.with_columns(named=_named(cells, baseline)).group_by("model", "task"):
        rows = [row | {"settings": _settings(row["prompt_params"])} for row in group.sort("demos").to_dicts()]
        if named := [row for row in rows if row["named"]]:
            plainest = min(map(_plain_settings, named))
            rows = _dearest_framing([row for row in named if _plain_settings(row) == plainest])
        elif baseline is not None:
            rows = []
        found[key] = list({row["label"]: row for row in rows}.values())
    return found


def labels_named(labels: list[str], baseline: str) -> list[str]:
    """The label that is this baseline, or else those that start with its words."""
    if baseline in labels:
        return [baseline]
    return [label for label in labels if re.match(re.escape(baseline) + "[ (]", label)]


def ask_for_baseline(cells: list[Cell]) -> str:
    """What to say where `main_baselines` gives several."""
    labels = some(sorted(repr(cell["label"]) for cell in cells))
    place = "model {model!r} and task {task!r}".format(**cells[0])
    return f"{len(cells):,} labels could be the baseline of {place}: {labels}; name one with --baseline"


def _dearest_framing(cells: list[Cell]) -> list[Cell]:
    """Of baselines that differ in their system prompt or their effort, keep those with the one that thinks longest."""

    def framing(cell: Cell) -> set[tuple[str, str]]:
        return {setting for setting in cell["settings"] if setting[0] in _FRAMING}

    dearest = max(cells, key=lambda cell: cell["tokens"] or 0)
    return [cell for cell in cells if framing(cell) == framing(dearest)]


def _candidates(rows: list[Cell], baseline: str | None) -> list[Cell]:
    if (named := [row for row in rows if row["named"]]) or baseline is not None:
        return named
    first = next((row["label"] for row in rows if row["n"]), None)  # the first label that has results
    return [row for row in rows if row["label"] == first]


def _named(cells: pl.DataFrame, baseline: str | None) -> pl.Expr:
    """The cells that may serve as baselines."""
    label = pl.col("label")
    if baseline is None:
        ours = pl.col("method").eq_missing("baseline")
        return pl.when(ours.any().over("model", "task")).then(ours).otherwise(label.str.contains(_USUAL))
    labels = cells["label"].unique().sort().to_list()
    if (named := labels_named(labels, baseline)) or not labels:
        return label.is_in(named)
    raise AnalysisError(no_such("`baseline`", "a label or its first words", baseline, labels))


def _choose(cell: Cell, candidates: list[Cell], chain: bool) -> Cell | None:
    if any(other["label"] == cell["label"] for other in candidates):
        if not chain:
            return None
        # A baseline is itself compared with a plainer one. The order is strict, so no pair is tested twice.
        candidates = [other for other in candidates if _plainness(other) < _plainness(cell)]
    return min(candidates, key=lambda other: (_distance(cell, other), _plainness(other)), default=None)


def _distance(cell: Cell, other: Cell) -> tuple[object, ...]:
    """What a fair baseline should share with the cell, the most important first."""
    return (
        # An ablation or an audit is no reference for a prompt that lacks it.
        any(key not in ("overflow", "demos") for key, _ in other["settings"] - cell["settings"]),
        abs(log((cell["demos"] + 1) / (other["demos"] + 1))),
        cell["prompt"] != other["prompt"],
        len(other["settings"] - cell["settings"]),
        len(cell["settings"] - other["settings"]),
        # Where no budget is the same, the largest is fair: the baseline of 4 samples of 256 tokens has 1,024.
        [cell[name] != other[name] for name in _BUDGETS],
    )


def _plainness(cell: Cell) -> tuple[object, ...]:
    return *_plain_settings(cell), len(cell["label"]), cell["label"]


def _plain_settings(cell: Cell) -> tuple[object, ...]:
    return (
        _STYLES.get(cell["prompt"], len(_STYLES)),
        cell["think_budget"] == 0,
        len(cell["settings"]),
        '"force_answer":false' in (cell["params"] or "").replace(" ", ""),
        '"closing"' in (cell["params"] or ""),
        [-inf if cell[name] is None else -cell[name] for name in _BUDGETS],
    )


def _settings(prompt_params: str | None) -> set[tuple[str, str]]:
    try:
        return {(key, str(value)) for key, value in json.loads(prompt_params or "{}").items()}
    except (ValueError, AttributeError):  # another harness's column of that name
        return {("", str(prompt_params))}

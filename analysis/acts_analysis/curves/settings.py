"""What each cell ran, in the terms that the demonstration studies vary; and which cells differ in one of them."""

import json
from collections.abc import Collection
from typing import Any

import polars as pl

from acts_analysis.curves.labels import STYLES, read_label
from acts_analysis.curves.records import Record, table
from acts_analysis.results.frames import Results

SWITCHES = ["ablation", "audit", "scaffold", "query_state", "demos", "proxy"]
PROMPT = ["style", *(f"set_{name}" for name in SWITCHES), "others"]
# Cells that agree in these answer in the same way, whatever their prompts.
DECODING = ["model", "method", "params", "think_budget", "answer_budget", "sampling"]
TASK_SETTINGS = ["depth", "branching", "rate"]

_BUDGETS = {"prompt": "prompt_budget", "total": "prompt_budget", "think": "think_budget", "answer": "answer_budget"}
_READ = dict.fromkeys([*PROMPT, "overflow", "method", "sampling"], pl.String)


def described(results: Results) -> pl.DataFrame:
    """The cells with their `style`, `set_SWITCH`, and their task's `depth`, `branching`, `rate` and `family`."""
    cells = results.cells
    return (
        cells.with_columns(method_known=pl.col("method").is_not_null())
        .with_columns(table(map(_settings, cells.iter_rows(named=True)), _READ))
        .join(_tasks(results), on="task", how="left", maintain_order="left")
        .with_columns(family=without("task", "depth"))
    )


def without(column: str, *settings: str) -> pl.Expr:
    """A name for display: a task's or a label, less these settings."""
    setting = rf"\b(?:{'|'.join(settings)})=[^,) ]*"
    tidied = (
        pl.col(column).str.replace_all(rf"{setting}, |(?:, | )?{setting}", "").str.replace_all(", )", ")", literal=True)
    )
    return tidied.str.replace_all("()", "", literal=True)


def twins(cells: pl.DataFrame, baselines: pl.DataFrame, differing: Collection[str], any_demos: pl.Expr) -> pl.DataFrame:
    """`cell` and `baseline_cell` for those of `cells` and `baselines` that differ only in `differing`.

    Both have the same count, unless `any_demos` holds of the cell.
    """
    same = [*DECODING, "task", "prompt_budget", *PROMPT]
    same = [name for name in same if name not in differing]
    theirs = baselines.select(*same, pl.col("cell", "demos", "label", "overflow").name.prefix("baseline_"))
    return (
        cells.with_columns(any_demos=any_demos)
        .join(theirs, on=same, nulls_equal=True)
        .filter(pl.col("any_demos") | (pl.col("demos") == pl.col("baseline_demos")))
        .sort("cell", "baseline_demos", pl.col("overflow").ne_missing(pl.col("baseline_overflow")), "baseline_label")
        .unique(["cell", "baseline_demos"], keep="first", maintain_order=True)
        .select("cell", "baseline_cell")
    )


def _settings(cell: Record) -> Record:
    """A run records all of these. The label stands in only for a column that a file of samples lacks."""
    label = read_label(cell["label"])
    given = label.prompt_params if cell["prompt_params"] is None else _mapping(cell["prompt_params"])
    params = {key: str(value) for key, value in given.items()}
    # One style may need an overflow rule where another does not, so it is kept apart from the rest.
    found = {f"set_{name}": params.pop(name, None) for name in SWITCHES} | {"overflow": params.pop("overflow", None)}
    unrecorded = sorted(word for key, word in label.settings.items() if cell.get(_BUDGETS.get(key, "")) is None)
    return found | {
        "style": cell["prompt"] if cell["prompt"] in STYLES else label.style,
        "others": str(sorted(params.items())),
        "method": cell["method"] or label.method,
        "sampling": cell["sampling"] or " ".join(unrecorded),
    }


def _mapping(text: str | None) -> dict[str, Any]:
    try:
        found = json.loads(text or "")
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _tasks(results: Results) -> pl.DataFrame:
    """A setting that varies among a task's instances is a stratum, and no setting of the task."""

    def setting(name: str) -> pl.Expr:
        own = pl.col("meta").str.json_path_match(f"$.{name}").cast(pl.Float64, strict=False)
        named = pl.col("task").first().str.extract(rf"[( ]{name}=([\d.]+)[,)]").cast(pl.Float64, strict=False)
        value = pl.coalesce(pl.when(own.n_unique() == 1).then(own.first()), named)
        return pl.when(value.is_finite()).then(value).alias(name)

    return results.items.select("task", "meta").unique().group_by("task").agg(map(setting, TASK_SETTINGS))

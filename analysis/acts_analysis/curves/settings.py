"""What each cell ran, in the terms that the demonstration studies vary; and which cells differ in one of them."""

import json
import re
from collections.abc import Collection
from typing import Any

import polars as pl

from acts_analysis.results import Results

SWITCHES = ["ablation", "audit", "scaffold", "query_state", "demos", "proxy"]
# Cells that agree in these answer in the same way, whatever their prompts.
DECODING = ["model", "method", "params", "think_budget", "answer_budget", "sampling"]
TASK_SETTINGS = ["depth", "branching", "rate"]

_STYLES = ("direct", "cot", "phasepilot")
_STYLE = re.compile(rf"(?:^| )({'|'.join(_STYLES)})(?:\((.*?)\))?(?= |$)")
_PROMPT = dict.fromkeys(["style", *(f"set_{name}" for name in SWITCHES), "others", "rest", "sampling"], pl.String)


def described(results: Results) -> pl.DataFrame:
    """The cells with their `style`, `set_SWITCH`, and their task's `depth`, `branching`, `rate` and `family`."""
    cells = results.cells
    rows = [_prompt(*row) for row in cells.select("label", "prompt", "prompt_params").rows()]
    return (
        cells.hstack(pl.DataFrame(rows, _PROMPT, orient="row"))
        .join(_tasks(results), on="task", how="left", maintain_order="left")
        .with_columns(pl.col("method").fill_null(pl.col("rest")), family=without("task", "depth"))
    )


def without(column: str, *settings: str) -> pl.Expr:
    """A task's name or a label, less these settings."""
    setting = rf"\b(?:{'|'.join(settings)})=[^,) ]*"
    tidied = (
        pl.col(column).str.replace_all(rf"{setting}, |(?:, | )?{setting}", "").str.replace_all(", )", ")", literal=True)
    )
    return tidied.str.replace_all("()", "", literal=True)


def twins(cells: pl.DataFrame, baselines: pl.DataFrame, differing: Collection[str], any_demos: pl.Expr) -> pl.DataFrame:
    """`cell` and `baseline_cell` for those of `cells` and `baselines` that differ only in `differing`.

    Both have the same count, unless `any_demos` holds of the cell.
    """
    same = [*DECODING, "task", "prompt_budget", "style", "others", *(f"set_{name}" for name in SWITCHES)]
    same = [name for name in same if name not in differing]
    theirs = baselines.select(*same, pl.col("cell", "demos", "label", "rest").name.prefix("baseline_"))
    return (
        cells.with_columns(any_demos=any_demos)
        .join(theirs, on=same, nulls_equal=True)
        .filter(pl.col("any_demos") | (pl.col("demos") == pl.col("baseline_demos")))
        # Labels of the user's own can leave several; the one that reads most alike is taken.
        .sort("cell", "baseline_demos", pl.col("rest") != pl.col("baseline_rest"), "baseline_label")
        .unique(["cell", "baseline_demos"], keep="first", maintain_order=True)
        .select("cell", "baseline_cell")
    )


def _prompt(label: str, style: str | None, params: str | None) -> tuple[str | None, ...]:
    """Another harness's file may have only labels that read like ours."""
    word = _STYLE.search(label)
    named = dict(re.findall(r"(\w+)=([^,]*)", word[2] or "")) if word else {}
    settings = {key: str(value) for key, value in (_mapping(params) or named).items()}
    switches = [settings.pop(name, None) for name in SWITCHES]
    settings.pop("overflow", None)  # one style may need it where another does not
    rest = _STYLE.sub("", label).strip()
    sampling = " ".join(re.findall(r"(?<= )(?:temperature|top_\w|min_p)=\S+", rest))
    return style if style in _STYLES else word and word[1], *switches, str(sorted(settings.items())), rest, sampling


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

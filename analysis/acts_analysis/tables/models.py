"""The order of the models, the one that the others are compared with, and which of their cells pair."""

from typing import NamedTuple

import polars as pl

from acts_analysis.results.frames import Results
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.labels import by_numbers, some
from acts_analysis.support.names import no_such
from acts_analysis.tables.baselines import labels_named

# The count by which cells pair. Under `demos: auto` each model chooses its own, so none is asked for.
COUNT = pl.when(
    ~pl.col("prompt_params").str.contains(r'"demos":\s*"auto"').fill_null(False)
    | (pl.len().over("model", "task", "label") > 1)
).then("demos")


class Baselines(NamedTuple):
    label: str | None = None
    model: str | None = None


def model_order(results: Results) -> list[str]:
    """Inputs come as they were given, a run's models as in its job, and a file's in natural order."""
    paths = [str(source.path) for source in results.sources]
    indices = list(range(len(paths)))
    if paths == sorted(paths):  # as a shell expands a pattern, with step-10 before step-2
        indices.sort(key=lambda index: by_numbers(paths[index]))
    found = []
    for index in indices:
        manifest, present = results.sources[index].manifest, set(results.cells.filter(source=index)["model"])
        listed = [model.get("name") for model in manifest.raw["models"]] if manifest else []
        found += [*(name for name in listed if name in present), *sorted(present, key=by_numbers)]
    return list(dict.fromkeys(found))


def in_model_order(table: pl.DataFrame, results: Results) -> pl.DataFrame:
    """By task and then by model. Rows that share both keep their order."""
    return table.sort("task", pl.col("model").cast(pl.Enum(model_order(results))), maintain_order=True)


def split_baseline(results: Results, baseline: str | None) -> Baselines:
    """Say whether a report's one `baseline` names labels, a model, or both."""
    models, labels = model_order(results), results.all_cells["label"].unique().sort().to_list()
    if baseline is None:
        return Baselines()
    is_label, named = bool(labels_named(labels, baseline)), _models_named(models, baseline)
    if is_label:
        return Baselines(label=baseline, model=named[0] if len(named) == 1 else None)
    if named and len(models) == 1:
        raise AnalysisError(f"the baseline {baseline!r} is the only model, so no other can be compared with it")
    if named:
        return Baselines(model=_one_model(models, baseline))
    if len(models) > 1:
        raise AnalysisError(no_such("`baseline`", "a label or a model", baseline, [*models, *labels]))
    return Baselines(label=baseline)


def model_pairs(results: Results, baseline: str | None) -> pl.DataFrame:
    """`cell` and `baseline_cell` for the cells of other models that the baseline model has too.

    By default that is, on each task, the first model with a graded sample.
    """
    cells = in_model_order(results.cells.with_columns(count=COUNT), results)
    first = pl.col("model").filter(pl.col("samples") > 0).first().over("task")
    is_baseline = pl.col("model") == (first if baseline is None else pl.lit(_one_model(model_order(results), baseline)))
    same = ["task", "label", "count"]
    theirs = cells.filter(is_baseline).select(*same, baseline_cell="cell", baseline_model="model")
    pairs = cells.filter(~is_baseline).join(theirs, on=same, nulls_equal=True, maintain_order="left")
    return pairs.select("cell", "baseline_cell", "model", "task", "label", "baseline_model")


def _models_named(models: list[str], name: str) -> list[str]:
    """A checkpoint's folder stands for its path, and a Hub model's name for its id."""
    return [name] if name in models else [model for model in models if model.rstrip("/").endswith(f"/{name}")]


def _one_model(models: list[str], name: str) -> str:
    named = _models_named(models, name)
    if not named:
        raise AnalysisError(no_such("`baseline`", "a model", name, models))
    if len(named) > 1:
        raise AnalysisError(f"the baseline {name!r} could be any of {some([*map(repr, named)])}; give the whole name")
    return named[0]

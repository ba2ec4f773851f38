"""Each model against a baseline model: what training, or size, did to accuracy, tokens and N_c."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from acts_analysis.curves.signals import CURVE
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import GENERATED
from acts_analysis.report.sections.curve_tables import short_names, table
from acts_analysis.report.sections.model_charts import across_models
from acts_analysis.support.labels import some
from acts_analysis.tables.model_comparisons import model_comparisons
from acts_analysis.tables.model_summary import model_summary
from acts_analysis.tables.models import model_order, model_pairs

TITLE = "Models"

_MOST_LINES = 6
_CHANGES = [
    *[Column("model", "model"), Column("configurations", "configurations"), Column("n", "instances")],
    *[Column("delta", "difference, points", "+points", low="ci_low", high="ci_high"), Column("verdict", "verdict")],
    Column("tokens_change", "generated tokens", "+z.1%", low="tokens_low", high="tokens_high", meaning=GENERATED),
    Column("tokens_verdict", "is"),
    Column("thinking_change", "thinking tokens", "+z.1%", low="thinking_low", high="thinking_high"),
    *[Column("thinking_verdict", "is"), Column("lacking", "failed or absent"), Column("reason", "remark")],
]
_SHIFTS = [
    *[Column("baseline_n_c", "baseline's N_c", ".1f"), Column("n_c", "N_c", ".1f")],
    *[Column("shift", "ratio", ".2f", low="shift_low", high="shift_high"), Column("p_holm", "p, Holm", "p")],
    *[Column("verdict", "verdict"), Column("reason", "caution")],
]


def blocks(data: Data) -> Iterator[Block]:
    if data.results.cells["model"].n_unique() < 2:
        return
    options, pooled = data.options, data.models
    if unpaired := _unpaired(data):
        text = f"No task, label and demonstration count in common with the baseline model: {some(unpaired)}."
        yield Note(text, warning=options.baseline_model is not None)
    if pooled.is_empty():
        return
    yield Text(
        "Each model against the baseline model, on the same configurations and instances. A table's row averages each "
        "instance over the configurations; model_comparisons.csv has each on its own. Verdicts are at 5%, after Holm's "
        "correction over all the models of a task, and the 95% intervals are not corrected. Tokens compare only "
        "between models with the same tokenizer."
    )
    summary = model_summary(data.results, options.baseline, **options.resampling)
    yield from panels(pooled, partial(_task, data, summary), by=["task"])
    each = model_comparisons(data.results, options.baseline_model, margin=options.margin, **options.resampling)
    yield from (Csv("model_pooled", pooled), Csv("model_comparisons", each), Csv("model_summary", summary))
    if len(data.model_shifts):
        yield Csv("model_shifts", data.model_shifts)


def _unpaired(data: Data) -> list[str]:
    """The models that are compared with nothing on a task which another model ran too."""
    pairs = model_pairs(data.results, data.options.baseline_model)
    compared = {(row[name], row["task"]) for row in pairs.to_dicts() for name in ("model", "baseline_model")}
    shared = data.results.cells.filter(pl.n_unique("model").over("task") > 1).select("model", "task")
    return [
        f"{model} on {task}"
        for model, task in shared.unique(maintain_order=True).rows()
        if (model, task) not in compared
    ]


def _task(data: Data, summary: pl.DataFrame, pooled: pl.DataFrame) -> Iterator[Block]:
    task, baseline = pooled["task"][0], pooled["baseline_model"][0]
    rows = summary.filter(task=task).filter(pl.len().over("label") > 1)
    if len(rows):
        yield _figure(data, rows)
    lacking = pl.sum_horizontal("failed", "baseline_failed", "absent")
    shown = pooled.with_columns(lacking=pl.when(lacking.sum() > 0).then(lacking))
    yield Table(shown, _CHANGES, f"Against {baseline}.", folded=len(shown) > 12)
    if len(shifts := data.model_shifts.filter(task=task).drop("task")):
        caption = f"N_c over that of {baseline}. Under 1, the model needs fewer demonstrations. A dash is an open end."
        named = [] if shifts["model"].n_unique() > 1 else [Column("model", "model")]
        yield from table(shifts, [*named, *_SHIFTS], caption, folded=len(shifts) > 12)


def _figure(data: Data, rows: pl.DataFrame) -> Figure:
    cells = data.named(data.results.cells.join(rows, on=CURVE, how="semi"))
    labels = cells["label"].unique(maintain_order=True).to_list()
    short, shared = short_names(labels)
    drawn = labels[:_MOST_LINES]
    rows = rows.filter(pl.col("label").is_in(drawn)).join(data.thresholds, on=CURVE, how="left", maintain_order="left")
    # A line of gains is over one baseline all along.
    same = pl.col("baseline") == pl.col("baseline").drop_nulls().first().over("label")
    rows = rows.with_columns(
        pl.when(same).then(pl.col("gain", "gain_low", "gain_high")), name=pl.col("label").replace(short)
    )
    models = [model for model in model_order(data.results) if model in rows["model"]]
    quantity = "win rate" if (rows["metric"] == "win_rate").any() else "accuracy"
    chart = across_models(rows, models, [short[label] for label in drawn], quantity)

    caption = "From model to model, with 95% intervals."
    if rows["demos"].str.contains(" ").any():
        caption += " All but N_c are means over the demonstration counts that every model ran."
    if against := rows.drop_nulls("gain")["baseline"].unique(maintain_order=True).to_list():
        caption += f" Gains are paired, and over {some([short.get(label, label) for label in against])}."
    if not rows.drop_nulls("n_c")["threshold_like"].all():
        caption += " A hollow N_c is of a curve that shows no threshold."
    if lacking := rows.filter(pl.sum_horizontal("failed", "missing", "ungraded") > 0)["model"].unique().to_list():
        caption += f" Samples failed or are absent for {some([model for model in models if model in lacking])}."
    if len(labels) > len(drawn):
        caption += f" The first {len(drawn)} of {len(labels):,} configurations."
    return Figure("models", chart, caption + shared, cells=rows.select("name", "label"))

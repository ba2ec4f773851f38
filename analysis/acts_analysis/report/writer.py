"""Turns runs and files of samples into a report: one page, with its tables and figures beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import polars as pl

from acts_analysis.io.locations import Place, locate
from acts_analysis.report.files import write_files
from acts_analysis.report.options import Options
from acts_analysis.support.argument_types import Column, Interval, Label, Loss, Resamples, Seed
from acts_analysis.support.arguments import Wanted, checked

_Paths = Annotated[Place | Sequence[Place], Wanted(words="a run or a file of samples, or a list of them", holds=bool)]


@dataclass(frozen=True, kw_only=True)
class Report:
    recommendations: pl.DataFrame  # as from `recommend`
    answers: pl.DataFrame  # as from `answers`
    summary: pl.DataFrame  # as in summary.csv, so with the pooled rows of suites
    agreement: pl.DataFrame  # empty if every task has gold answers
    win_rates: pl.DataFrame  # empty if no task is judged
    thresholds: pl.DataFrame  # as from `curves.thresholds`
    models: pl.DataFrame  # as from `model_comparisons`, pooled
    model_shifts: pl.DataFrame  # as from `curves.model_shifts`
    head_overlap: pl.DataFrame | None  # as from `heads.head_overlap`, if a run has trials on heads
    notes: list[str]


@checked
def write_report(
    paths: _Paths,
    out: Place,
    baseline: Label | None = None,
    *,
    margin: Loss | None = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
    cluster: Column | None = None,
) -> Report:
    """Write `index.html`, its tables and its figures into `out`, for run folders and Parquet or CSV files.

    `baseline` names the label that the other labels are compared with, or the model that the other models are.
    `margin` is by default 0.02, or for the decision of a tuned run the loss that it was tuned for.
    """
    # Altair and SciPy take a second to import, which a run should not pay before it starts.
    from acts_analysis.report.composition import compose, read_data
    from acts_analysis.report.samples.packing import pack
    from acts_analysis.tables.models import in_model_order

    out, is_bca = locate(out), interval == "bca"
    options = Options(baseline=baseline, max_loss=margin, resamples=resamples, seed=seed, bca=is_bca, cluster=cluster)
    data = read_data(paths, options)
    page, inputs = compose(data), [source.path for source in data.results.sources if source.path]
    write_files(page.files(pack(data.listing, data.survey.chosen)), out, inputs)
    return Report(
        recommendations=data.recommendations,
        answers=data.answers,
        summary=data.with_suites,
        agreement=data.agreement,
        win_rates=data.win_rates,
        thresholds=in_model_order(data.thresholds, data.results),
        models=data.models,
        model_shifts=data.model_shifts,
        head_overlap=data.head_overlap,
        notes=page.notes,
    )

"""Turns runs and files of samples into a report: one page, with its tables and figures beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from acts_analysis.decide.notes import agreement_notes, source_notes, summary_notes, win_rate_notes
from acts_analysis.io.integrity import check_run
from acts_analysis.io.layout import TABLES
from acts_analysis.io.locations import Location, locate
from acts_analysis.report.files import write_files
from acts_analysis.stats.intervals import MARGIN, check_margin, check_resampling
from acts_analysis.support.labels import counted, some

if TYPE_CHECKING:
    from acts_analysis.report.data import Data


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


def write_report(
    paths: str | Location | Sequence[str | Location],
    out: str | Location,
    baseline: str | None = None,
    *,
    margin: float = MARGIN,
    resamples: int = 1000,
    seed: int = 0,
    interval: str = "percentile",
    cluster: str | None = None,
) -> Report:
    """Write `index.html`, CSV tables and SVG figures into `out`, for run folders and Parquet or CSV files.

    `baseline` names the label that the other labels are compared with, or the model that the other models are.
    """
    # Altair and SciPy take a second to import, which a run should not pay before it starts.
    from acts_analysis.report.data import Data, Options
    from acts_analysis.report.outline import SECTIONS
    from acts_analysis.report.page import Page
    from acts_analysis.results.reader import read_results
    from acts_analysis.tables.models import in_model_order, split_baseline

    check_resampling(resamples, seed, interval)
    check_margin(margin)
    out = locate(out)
    results = read_results(paths, cluster=cluster)
    for source in results.sources:
        if source.path and source.manifest:  # its samples were checked as they were read
            check_run(source.path, source.manifest.format_version, set(TABLES) - {"samples"})
    label, model = split_baseline(results, baseline)
    options = Options(
        baseline=label, baseline_model=model, margin=margin, resamples=resamples, seed=seed, bca=interval == "bca"
    )
    data = Data(results, options)
    page = Page(data.simulated)
    for title, blocks in SECTIONS:
        page.add(title, blocks(data))
    notes = [note for source in results.sources for note in source_notes(source)]
    notes += agreement_notes(data.agreement)
    notes += summary_notes(data.summary) if len(data.summary) or data.agreement.is_empty() else []
    notes += [*win_rate_notes(data.win_rates), *page.warnings]
    write_files(page.finish(*_titles(data), notes), out, [source.path for source in results.sources if source.path])
    return Report(
        recommendations=data.recommendations,
        answers=data.answers,
        summary=data.with_suites,
        agreement=data.agreement,
        win_rates=data.win_rates,
        thresholds=in_model_order(data.thresholds, results),
        models=data.models,
        model_shifts=data.model_shifts,
        head_overlap=data.head_overlap,
        notes=notes,
    )


def _titles(data: "Data") -> tuple[str, str]:
    sources, cells = data.results.sources, data.results.all_cells
    names = [
        str((source.manifest and source.manifest.name) or (source.path and source.path.name)) for source in sources
    ]
    counts = {"model": cells["model"].n_unique(), "task": cells["task"].n_unique()}
    counts |= {"configuration": cells.n_unique(["label", "demos"]), "graded sample": int(cells["samples"].sum())}
    return some(list(dict.fromkeys(names)), 3), " · ".join(counted(count, noun) for noun, count in counts.items())

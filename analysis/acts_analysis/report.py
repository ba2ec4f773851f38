"""Turns runs and files of samples into the tables of a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from acts_analysis.columns import CELL, KNOWN, standardize
from acts_analysis.errors import AnalysisError, using
from acts_analysis.loading import read_parts
from acts_analysis.manifest import Manifest, read_manifest
from acts_analysis.notes import summary_notes, win_rate_notes
from acts_analysis.page.blocks import Csv
from acts_analysis.page.data import Data, Options, Source
from acts_analysis.page.files import write_files
from acts_analysis.page.outline import SECTIONS
from acts_analysis.page.render import Page
from acts_analysis.preferences import IN_JUDGED_CELL, IS_JUDGED, TEXTS, measure, measured_win_rates
from acts_analysis.summary import IS_TEST, name_cell, summarize

_COLUMNS = [*KNOWN, "instance_hash"]


@dataclass(frozen=True)
class Report:
    summary: pl.DataFrame
    win_rates: pl.DataFrame  # empty if no task is judged
    notes: list[str]


def write_report(paths: Sequence[Path], out: Path) -> Report:
    """Write `summary.csv`, and `win_rates.csv` if a task is judged, for run folders and Parquet or CSV files."""
    if not paths:
        raise AnalysisError("name at least one run folder or file of samples")
    parts = [_analyse(Path(path)) for path in paths]
    _refuse_collisions(paths, parts)
    summary = pl.concat(part.summary for part in parts).sort(CELL)
    rates = pl.concat(part.win_rates for part in parts).sort(CELL)
    coverage = [note for part in parts for note in part.notes]
    notes = [*coverage, *summary_notes(summary), *win_rate_notes(rates)]
    sources = [Source(Path(path), read_manifest(Path(path)) if Path(path).is_dir() else None) for path in paths]
    data = Data(sources, Options(), summary)
    page = Page(set(summary.filter("simulated")["model"]))
    for title, blocks in SECTIONS:
        page.add(title, blocks(data))
    if len(rates):
        page.add("Win rates", [Csv("win_rates", rates)])
    notes += page.warnings
    write_files(page.finish("Report", "", notes), Path(out))
    return Report(summary, rates, notes)


def _analyse(path: Path) -> Report:
    manifest = read_manifest(path) if path.is_dir() else None
    samples = _read(path, manifest, _COLUMNS)
    if samples.select(IS_JUDGED.any()).item():
        # Every column again, so that both tables show a running job at the same moment.
        samples = _read(path, manifest, _COLUMNS + TEXTS)
        judged = samples.filter(IN_JUDGED_CELL)
    else:
        judged = measure(samples.clear())
    with using(path):
        summary, rates = summarize(samples), measured_win_rates(judged)
    judges = pl.Series("judge", [manifest.judges.get(task) if manifest else None for task in rates["task"]], pl.String)
    return Report(summary, rates.insert_column(len(CELL), judges), list(_coverage(path, manifest, samples)))


def _read(path: Path, manifest: Manifest | None, columns: list[str]) -> pl.DataFrame:
    """Each file is shrunk before the next is read: long texts become numbers, and names become categories."""
    parts = []
    for part in read_parts(path, manifest, columns):
        with using(path):
            part = measure(standardize(part)) if "response" in columns else standardize(part)
        parts.append(part.cast({pl.String: pl.Categorical}))
    return pl.concat(parts, how="diagonal_relaxed")


def _coverage(path: Path, manifest: Manifest | None, samples: pl.DataFrame) -> Iterator[str]:
    if manifest and (missing := manifest.samples_planned - len(samples)) > 0:
        yield (
            f"{path} is unfinished, with {missing:,} of {manifest.samples_planned:,} samples missing. "
            "Short samples finish first, so its figures may be biased."
        )
    if manifest and (surplus := len(samples) - manifest.samples_planned) > 0:
        yield f"{path} holds {surplus:,} more than its {manifest.samples_planned:,} planned samples; was a file copied?"
    if others := samples.select((~IS_TEST).sum()).item():
        yield f"Left out because their split is not 'test': {others:,} of the samples in {path}."


def _refuse_collisions(paths: Sequence[Path], parts: Sequence[Report]) -> None:
    cells = pl.concat(part.summary.select(*CELL, source=pl.lit(index)) for index, part in enumerate(parts))
    shared = cells.filter(pl.len().over(CELL) > 1).sort(*CELL, "source")
    if len(shared):
        first, second = (paths[index] for index in shared["source"][:2])
        raise AnalysisError(
            f"{first} and {second} both have {name_cell(shared)}; report them apart, or give them different labels"
        )

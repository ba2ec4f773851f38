"""Reads runs and files of samples, and composes the page on them."""

from collections.abc import Sequence
from dataclasses import replace

from acts_analysis.decide.notes import agreement_notes, source_notes, summary_notes, win_rate_notes
from acts_analysis.io.integrity import check_run
from acts_analysis.io.layout import TABLES
from acts_analysis.io.locations import Location
from acts_analysis.report import outline
from acts_analysis.report.data import Data
from acts_analysis.report.options import Options
from acts_analysis.report.page import Page
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import read_results
from acts_analysis.support.labels import counted, some
from acts_analysis.tables.models import split_baseline


def read_data(paths: str | Location | Sequence[str | Location], options: Options) -> Data:
    """`options.baseline` may name a model here."""
    results = read_results(paths, cluster=options.cluster)
    for source in results.sources:
        if source.path and source.manifest:  # its samples were checked as they were read
            check_run(source.path, source.manifest.format_version, set(TABLES) - {"samples"})
    label, model = split_baseline(results, options.baseline)
    return Data(results, replace(options, baseline=label or _tuned_baseline(results), baseline_model=model))


def compose(data: Data) -> Page:
    sources, cells = data.results.sources, data.results.all_cells
    names = [(source.manifest and source.manifest.name) or (source.path and source.path.name) for source in sources]
    counts = {"model": cells["model"].n_unique(), "task": cells["task"].n_unique()}
    counts |= {"configuration": cells.n_unique(["label", "demos"]), "graded sample": int(cells["samples"].sum())}
    notes = [note for source in sources for note in source_notes(source)]
    notes += agreement_notes(data.agreement)
    notes += summary_notes(data.summary) if len(data.summary) or data.agreement.is_empty() else []
    page = Page(
        title=some(list(dict.fromkeys(map(str, names))), 3),
        subtitle=" · ".join(counted(count, noun) for noun, count in counts.items()),
        choices=data.catalog.choices,
        catalog=data.catalog,
        simulated=data.simulated,
        notes=[*notes, *win_rate_notes(data.win_rates)],
    )
    for title, blocks in outline.SECTIONS:
        page.add(title, blocks(data))
    return page


def _tuned_baseline(results: Results) -> str | None:
    """Every section of a tuned run compares with the baseline that it was tuned against."""
    manifests = [source.manifest for source in results.sources if source.manifest and source.manifest.contests]
    labels = {
        label
        for manifest in manifests
        for contest in manifest.contests
        for label in manifest.configs.filter(config_id=contest.baseline)["label"]
    }
    return labels.pop() if len(labels) == 1 and len(manifests) == len(results.sources) else None

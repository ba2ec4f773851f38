"""What a section receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from acts_analysis import curves, heads
from acts_analysis.decide.answers import answers
from acts_analysis.decide.recommendation import recommendations
from acts_analysis.io.columns import CELL, KNOWN, SETTINGS, standardize
from acts_analysis.io.errors import using
from acts_analysis.io.locations import Location
from acts_analysis.io.samples import read_parts
from acts_analysis.report.catalog import Catalog
from acts_analysis.report.head_trials import HeadTrials, read_head_trials
from acts_analysis.report.options import Options
from acts_analysis.report.samples.listing import Listing, references
from acts_analysis.report.samples.survey import Survey, survey
from acts_analysis.results.frames import Results
from acts_analysis.signals.trees import GROUP, select_units
from acts_analysis.signals.triggers import TRAITS, triggers
from acts_analysis.support.labels import by_numbers, short_labels
from acts_analysis.tables.agreements import agreement
from acts_analysis.tables.model_comparisons import model_comparisons
from acts_analysis.tables.suites import suite_summary
from acts_analysis.tables.summary import summarize
from acts_analysis.tables.win_rates import win_rates

_UNITS = 1000  # of each model and task, whose traces are read


@dataclass(frozen=True)
class Data:
    """The results, and the tables that more than one section reads."""

    results: Results
    options: Options

    @cached_property
    def summary(self) -> pl.DataFrame:
        return summarize(self.results, **self.options.resampling)

    @cached_property
    def with_suites(self) -> pl.DataFrame:
        """The summary, and then the pooled rows of suites."""
        suites = suite_summary(self.results, **self.options.resampling)
        return pl.concat([self.summary, suites], how="diagonal_relaxed") if len(suites) else self.summary

    @cached_property
    def agreement(self) -> pl.DataFrame:
        return agreement(self.results, self.options.baseline, **self.options.resampling)

    @cached_property
    def win_rates(self) -> pl.DataFrame:
        return win_rates(self.results, **self.options.resampling)

    @cached_property
    def answers(self) -> pl.DataFrame:
        return answers(self.results, self.options.margin, **self.options.resampling)

    @cached_property
    def recommendations(self) -> pl.DataFrame:
        options = self.options
        return recommendations(self.results, max_loss=options.max_loss, baseline=options.baseline, seed=options.seed)

    @cached_property
    def thresholds(self) -> pl.DataFrame:
        return curves.thresholds(self.results, resamples=self.options.resamples, seed=self.options.seed)

    @cached_property
    def models(self) -> pl.DataFrame:
        """Each model against the baseline model, pooled over each task's configurations."""
        options = self.options
        how = {"margin": options.margin, **options.resampling}
        return model_comparisons(self.results, options.baseline_model, pooled=True, **how)

    @cached_property
    def model_shifts(self) -> pl.DataFrame:
        options = self.options
        return curves.model_shifts(self.results, options.baseline_model, resamples=options.resamples, seed=options.seed)

    @cached_property
    def head_trials(self) -> HeadTrials:
        return read_head_trials(self.results.sources)

    @cached_property
    def head_overlap(self) -> pl.DataFrame | None:
        """It is None where no run has trials on heads."""
        trials = self.head_trials.trials
        return heads.head_overlap(trials) if len(trials) else None

    @cached_property
    def simulated(self) -> set[str]:
        """The names of the models that are simulated."""
        return set(self.results.all_cells.filter("simulated")["model"])

    @cached_property
    def selections(self) -> list[tuple[Location, pl.DataFrame]]:
        """For each run with traces, the samples of a bounded number of units, with their events and candidates."""
        runs = [(source.path, source.manifest) for source in self.results.sources]
        traced = [(path, manifest) for path, manifest in runs if path and manifest and not manifest.is_recorded]
        found = [(path, select_units(path, manifest, _UNITS)) for path, manifest in traced]
        return [(path, samples) for path, samples in found if len(samples)]

    @cached_property
    def triggers(self) -> pl.DataFrame:
        """What each cell of a run waits for. Another harness's file has no such cell."""
        empty = self.results.cells.select(*CELL, is_policy=True, forking=True, trigger=pl.lit("")).clear()
        manifests = [source.manifest for source in self.results.sources if source.manifest]
        found = (triggers(manifest).filter(split="test").select(*CELL, *TRAITS) for manifest in manifests)
        return pl.concat([empty, *found], how="vertical_relaxed").unique(CELL, keep="first")

    @cached_property
    def listing(self) -> Listing:
        cells = self.results.all_cells
        return Listing(results=self.results, references=references(cells, self.recommendations, self.options.baseline))

    @cached_property
    def survey(self) -> Survey:
        return survey(self.listing, self.recommendations.drop_nulls("label"))

    @cached_property
    def catalog(self) -> Catalog:
        settings = pl.concat([self.results.all_cells, self.results.dev_cells]).select(*CELL, *SETTINGS)
        # A suite's row has the settings of its tasks' rows.
        pooled = self.with_suites.select(CELL).join(settings.drop("task"), on=["model", "label", "demos"])
        cells = self.named(pl.concat([settings, pooled]).unique(CELL, keep="first", maintain_order=True))
        cells = cells.with_columns(pl.coalesce("name", pl.format("{} · N={} · development", "label", "demos")))
        return Catalog(cells.join(self.survey.counts, on=CELL, how="left", maintain_order="left"))

    def counted(self, table: pl.DataFrame, *kinds: str) -> pl.DataFrame:
        """Add to a table of cells how many samples of these kinds each has."""
        return table.join(self.survey.counts.select(*CELL, *kinds), on=CELL, how="left", maintain_order="left")

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table of cells in the job's order, suites first, with each cell's short `name` and its `rank` by accuracy.

        `shared` has the words that the names leave out.
        """
        return table.join(self._names, on=CELL, how="left").sort("place", maintain_order=True, nulls_last=True)

    def read(self, columns: Sequence[str], where: pl.Expr | None = None) -> pl.DataFrame:
        """The current jobs' samples, development and failed ones included. A column that no source has is null.

        This reads the files again, and `where` may use `columns` only. Text comes as categories, to save memory.
        """
        parts = []
        for source in self.results.sources:
            assert source.path
            for part in read_parts(source.path, source.manifest, [*KNOWN, *columns], files=source.files):
                with using(source.path):
                    part = standardize(part)
                part = part.select(name if name in part.columns else pl.lit(None).alias(name) for name in columns)
                parts.append((part if where is None else part.filter(where)).cast({pl.String: pl.Categorical}))
        return pl.concat(parts, how="vertical_relaxed")

    @cached_property
    def _names(self) -> pl.DataFrame:
        manifests = [source.manifest for source in self.results.sources if source.manifest]
        planned = [label for manifest in manifests for label in manifest.configs["label"]]
        listed = list(dict.fromkeys([*planned, *sorted(set(self.results.all_cells["label"]), key=by_numbers)]))
        order = pl.col("label").replace_strict(listed, range(len(listed)), default=len(listed), return_dtype=pl.Int64)
        value = pl.when(pl.col("metric") == "win_rate").then("score").otherwise("accuracy")
        known = self.with_suites.select(*CELL, value=value, plain=pl.int_range(pl.len()) < len(self.summary))
        cells = pl.concat([known, self.results.all_cells.select(*CELL, plain=True)], how="diagonal").unique(
            CELL, keep="first"
        )
        cells = cells.sort("plain", *GROUP, order, "label", "demos").with_columns(
            rank=pl.col("value").fill_null(-1).rank("ordinal", descending=True).over(GROUP)
        )
        names, shared = [], []
        for group in cells.partition_by(GROUP):
            short, words = short_labels(group["label"].to_list())
            demos = group["demos"].to_list()
            if len(set(demos)) > 1:
                short = [f"{name} · N={count}" for name, count in zip(short, demos, strict=True)]
            elif demos[0]:
                words = f"{words} demos={demos[0]}".strip()
            names += short
            shared += [words] * len(group)
        return cells.select(
            *CELL, "rank", name=pl.Series(names, dtype=pl.String), shared=pl.Series(shared, dtype=pl.String)
        ).with_row_index("place")

"""Turns runs, files or a frame of samples into `Results`."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Annotated

import polars as pl

from acts_analysis.io.columns import (
    CELL,
    GRADED,
    IS_JUDGED,
    IS_TEST,
    IS_UNLABELLED,
    KNOWN,
    OPTIONAL,
    REPEATS,
    REQUIRED,
    SETTINGS,
    name_cell,
    optional,
    standardize,
)
from acts_analysis.io.errors import using
from acts_analysis.io.locations import Location, Place, locate, parts_of
from acts_analysis.io.manifest import Manifest
from acts_analysis.io.metrics import NO_GOLD
from acts_analysis.io.samples import SLICE, batches, manifest_of, read_parts, scan_table
from acts_analysis.io.variants import refuse_variants
from acts_analysis.results.frames import Results, Source
from acts_analysis.results.instance_numbers import number_clusters, number_instances
from acts_analysis.results.judged_lengths import TEXTS, measure
from acts_analysis.results.reduction import KEY, Reduction
from acts_analysis.support.argument_types import Column
from acts_analysis.support.arguments import Wanted, checked
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import near_twins

_COLUMNS = [*KNOWN, *OPTIONAL, *REPEATS]
_PLANNED = pl.Schema(
    {"planned": pl.Int64, "skipped": pl.Int64, "template_tokens": pl.Float64, "distractor_tokens": pl.Float64}
)
_COUNTS = ["n", "start", "samples", "failed", "ungraded", "judged", "skipped", "shortened", "dropped_demos"]

Samples = Annotated[
    pl.DataFrame | Results | Place,
    Wanted(words="a Polars DataFrame of samples, what read_results gives, or a path", columns=tuple(REQUIRED)),
]
Given = Annotated[
    Place | pl.DataFrame,
    Wanted(words="the path of a run folder or a file, or a Polars DataFrame of samples", columns=tuple(REQUIRED)),
]
_Paths = Annotated[
    Given | Annotated[Sequence[Given], Wanted(words="several", holds=bool)],
    Wanted(words="the path of a run folder or a file, a Polars DataFrame of samples, or a list of those"),
]
Input = tuple[Location | None, Manifest | None, Sequence[Location], Iterable[pl.DataFrame]]


@checked
def read_results(paths: _Paths, *, cluster: Column | None = None) -> Results:
    """Read run folders, files and frames a slice at a time, and keep only what the tables need.

    `cluster` is a column, or a key of `meta`. Instances with the same value in it are resampled together.
    """
    results = read_inputs([paths] if isinstance(paths, str | Location | pl.DataFrame) else paths, cluster)
    if len(shared := results.all_cells.filter(pl.len().over(CELL) > 1).sort(*CELL, "source")):
        first, second = (results.sources[index].path for index in shared["source"][:2])
        raise AnalysisError(
            f"{first} and {second} both have {name_cell(shared)}; report them apart, or give them different labels"
        )
    return results


def as_results(samples: Samples, cluster: str | None = None) -> Results:
    """Reduce a frame of samples, a run or a file, unless that has been done."""
    if not isinstance(samples, Results):
        return read_inputs([samples], cluster)
    if cluster is not None:
        raise AnalysisError(f"`cluster` cannot change results that are already read; give {cluster=} to read_results")
    return samples


def read_inputs(given: Sequence[Given], cluster: str | None = None) -> Results:
    """As `read_results`, but several inputs may have cells of the same name."""
    inputs: list[Input] = []
    for each in given:
        if isinstance(each, str | Location):
            path = locate(each)
            manifest = manifest_of(path)
            columns = _of_run(manifest) if manifest else [*_COLUMNS, *SETTINGS]
            files = parts_of(path, "samples") if manifest else []
            read = read_parts(path, manifest, [*columns, cluster] if cluster else columns, TEXTS, files=files)
            if manifest and manifest.contests:
                read = map(manifest.judged, read)
            parts = (_measured(part, cluster) for part in read)  # so that batches hold no texts
            inputs.append((path, manifest, files, _ahead(batches(parts))))
        else:
            inputs.append((None, None, [], (_measured(part, cluster) for part in _slices(each))))
    results = _reduce(inputs, cluster)
    _refuse_misspellings(results)
    for index in _repeating(results):
        if isinstance(frame := given[index], pl.DataFrame):
            refuse_variants([frame.lazy()])
        elif (source := results.sources[index]).path and not source.manifest:
            with using(source.path):
                refuse_variants(part.table for part in scan_table(source.path))
    return results


def _of_run(manifest: Manifest) -> list[str]:
    """Answers are compared only among seeds, and where there is no gold one."""
    compares = (manifest.configs["seeds"] > 1).any() or NO_GOLD in manifest.tasks["metric"]
    columns = [name for name in _COLUMNS if compares or name not in ("answer_group", "grade_error")]
    return [*columns, "config_id"] if manifest.contests else columns


def _refuse_misspellings(results: Results) -> None:
    """In a file, a name that is typed in two ways would split its rows into two cells."""
    for index, source in enumerate(results.sources):
        for name in ("model", "task", "label") if source.path and not source.manifest else ():
            if twins := near_twins(results.cells.filter(source=index)[name]):
                raise AnalysisError(
                    f"{source.path}: {name!r} has both {twins[0]!r:.80} and {twins[1]!r:.80}; spell them alike, or "
                    "further apart if they differ"
                )


def _repeating(results: Results) -> list[int]:
    """The sources where one seed has several rows of an instance. Only these need a second look."""
    cells = results.cells.select("cell", "source", instances="n")
    return (
        results.replicates.join(cells, on="cell").filter(pl.col("n") > pl.col("instances"))["source"].unique().to_list()
    )


def _slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, len(frame) or 1, SLICE):
        yield standardize(frame.slice(start, SLICE), start)


def _ahead(parts: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Reads the next part while this one is reduced."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part


def _measured(part: pl.DataFrame, cluster: str | None) -> pl.DataFrame:
    if cluster is not None:
        part = part.with_columns(cluster=optional(part, cluster, pl.String()))
    judged = "metric" in part.columns and (part["metric"] == "win_rate").any()
    return measure(part) if judged else part.drop("response", "gold", strict=False)


def _reduce(inputs: Sequence[Input], cluster: str | None) -> Results:
    reduction, sources, judged = Reduction(), [], []
    for index, (path, manifest, files, parts) in enumerate(inputs):
        rows = others = 0
        for batch in parts:
            with using(path) if path else nullcontext():
                samples = standardize(batch) if manifest else batch
                reduction.add(samples, index)
            judged.append(_judged(samples).with_columns(source=pl.lit(index, pl.UInt32)))
            rows, others = rows + len(samples), others + samples.select((~IS_TEST).sum()).item()
        sources.append(Source(path=path, manifest=manifest, files=files, rows=rows, other_splits=others))
    items = number_clusters(number_instances(reduction.items()), sources, cluster)
    numbers = items.select("source", "task", "key", "instance", "cluster")
    reduced = reduction.finish(numbers)
    cells = _with_plans(reduced.cells, sources).sort(*CELL, "source")
    if len(mixed := cells.filter(IS_TEST, "mixed")):
        path = sources[mixed["source"][0]].path
        raise AnalysisError(
            f"{f'{path}: ' if path else ''}{name_cell(mixed)} mixes scores of different metrics; grade it again"
        )
    return Results(
        cells=cells.filter(IS_TEST, ~IS_UNLABELLED).drop("mixed"),
        unlabelled_cells=cells.filter(IS_TEST, IS_UNLABELLED).drop("mixed"),
        dev_cells=cells.filter(split="dev").drop("mixed"),
        items=items.unique("instance", keep="first").sort("instance").drop("source", "key"),
        instances=reduced.instances,
        prompts=reduced.prompts,
        replicates=reduced.replicates,
        answers=reduced.answers,
        judged=pl.concat(judged)
        .join(numbers.cast({"task": pl.Categorical, "key": pl.Categorical}), on=["source", "task", "key"])
        .drop("source", "key", "cluster"),
        sources=tuple(sources),
    )


def _judged(samples: pl.DataFrame) -> pl.DataFrame:
    rows = samples.filter(IS_JUDGED, IS_TEST, GRADED)
    key = pl.coalesce(pl.col(name).cast(pl.String) for name in ("instance_hash", "instance_id") if name in rows.columns)
    return (rows if "length_gap" in rows.columns else measure(rows)).select(
        pl.col("model", "task", "label").cast(pl.Categorical),
        "demos",
        key.cast(pl.Categorical).alias("key"),
        *["score", "length_gap", "difficulty"],
    )


def _with_plans(cells: pl.DataFrame, sources: Sequence[Source]) -> pl.DataFrame:
    """Add what the manifests say of each cell, and the cells that have no row yet."""
    plans = [_plan(source.manifest, index) for index, source in enumerate(sources) if source.manifest]
    if plans:
        cells = cells.join(pl.concat(plans), on=["source", *KEY], how="full", coalesce=True, suffix="_planned")
        described = [*SETTINGS, "metric", "simulated"]
        cells = cells.with_columns(pl.coalesce(name, f"{name}_planned") for name in described)
        cells = cells.drop(f"{name}_planned" for name in described).sort("cell", "source", *KEY, nulls_last=True)
    else:
        cells = cells.with_columns(**{name: pl.lit(None, dtype) for name, dtype in _PLANNED.items()}).sort("cell")
    present = pl.col("samples") + pl.col("failed") + pl.col("ungraded")
    return (
        cells.with_columns(pl.col(_COUNTS).fill_null(0), cell=pl.int_range(pl.len(), dtype=pl.UInt32))
        .with_columns(missing=(pl.col("planned") - present).clip(0).fill_null(0))
        .drop("judged")
    )


def _plan(manifest: Manifest, source: int) -> pl.DataFrame:
    simulated = [model.get("name") for model in manifest.raw.get("models", []) if model.get("simulated")]
    prompts = pl.col("instances") * pl.col("orderings") - pl.col("skipped")
    return (
        manifest.configs.join(manifest.tasks, on=["task", "split"], how="left", maintain_order="left")
        .group_by(KEY)
        .agg(
            pl.col(*SETTINGS, "metric").first(),
            pl.col("skipped").sum(),
            pl.col("template_tokens", "distractor_tokens").mean(),
            planned=pl.when(not manifest.contests).then((prompts * pl.col("seeds")).sum()),  # a tune drops some
        )
        .with_columns(source=pl.lit(source, pl.UInt32), simulated=pl.col("model").is_in(simulated))
    )

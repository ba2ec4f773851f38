"""Reads samples from a run folder, or from another harness's file or logs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import Annotated

import polars as pl

from acts_analysis.io import prices
from acts_analysis.io.answer_groups import AnswerGroups
from acts_analysis.io.columns import KNOWN, OPTIONAL, REPEATS, REQUIRED, SETTINGS, require, standardize
from acts_analysis.io.errors import using
from acts_analysis.io.files.frames import Part, read_frames, row_place
from acts_analysis.io.files.limits import SUFFIXES
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.io.locations import Location, ObjectPath, Place, locate, parts_of, scan
from acts_analysis.io.logs.reader import find_logs, read_logs
from acts_analysis.io.manifest import KEYS, NAMES, Manifest, open_run
from acts_analysis.support.arguments import Wanted, checked
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import no_such

BULKY = ["response", "gold", "meta", "candidates", "events"]
SLICE = 250_000  # rows in memory at once, with all their columns

_Columns = Annotated[Sequence[str], Wanted(words="a list of one or more column names", holds=bool)]


@checked
def load_samples(path: Place, columns: _Columns | None = None) -> pl.DataFrame:
    """The current job's rows of a run folder, or all rows of another harness's file.

    `columns` defaults to all but the long texts and the lists. Failed and development rows are included.
    """
    path = locate(path)
    manifest = manifest_of(path)
    samples = pl.concat(read_parts(path, manifest, columns), how="diagonal_relaxed")
    if columns is None:
        return samples
    if manifest and samples.is_empty():  # with no file yet, there is nothing to check the names against
        return pl.DataFrame(schema={name: samples.schema.get(name, pl.Null) for name in columns})
    if absent := [name for name in columns if name not in samples.columns]:
        known = [*next(read_parts(path, manifest, None)).columns, *(BULKY if manifest else ())]
        raise AnalysisError(no_such("`columns`", f"columns of {path}", absent[0], known))
    return samples.select(list(dict.fromkeys(columns)))


def manifest_of(path: Location) -> Manifest | None:
    """Open a run. A file has no manifest, nor has a folder of another harness's logs."""
    with using(path):
        is_run = path.is_dir() and not find_logs(path)
    return open_run(path, ["samples"]) if is_run else None


def read_parts(
    path: Location,
    manifest: Manifest | None,
    columns: Sequence[str] | None,
    if_judged: Sequence[str] = (),
    *,
    among: pl.Expr | None = None,
    files: Sequence[Location] | None = None,
) -> Iterator[pl.DataFrame]:
    """One frame for each file or slice of a large one, and at least one. Columns that a file lacks are left out.

    The columns `if_judged` are read only from files that have a judge's preferences. Of a run, only the rows are read
    whose stored `columns` pass `among`, and there may then be no frame at all. `files` are the run's parts to
    read, by default all that it has by now.
    """
    if manifest is None:
        yield from _read_table(path, columns, if_judged)
        return
    files = parts_of(path, "samples") if files is None else files
    if not files:
        yield standardize(pl.DataFrame(schema=dict.fromkeys(REQUIRED, pl.String)))
    texts = if_judged if "win_rate" in manifest.tasks["metric"] else ()
    with_price = manifest.is_priced and (columns is None or "price" in columns)
    read = [*columns, *prices.COUNTS] if columns and with_price else columns
    groups = AnswerGroups(path) if columns is None or "answer_group" in columns else None
    read = [*read, "answer"] if read and groups else read
    slices = (part for file in files for part in _read_file(file, read, texts, among))
    for rows in slices if texts else batches(slices):
        with using(path):
            rows = manifest.current(rows, with_price=with_price)
        if manifest.is_recorded:
            rows = rows.with_columns(manifest.reuses_traces(rows))
        rows = groups.added(rows) if groups else rows
        yield rows.select(_choose(rows.lazy(), columns, texts))


def batches(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small parts taken together, since every step has a fixed cost."""
    batch: list[pl.DataFrame] = []
    for part in parts:
        if batch and sum(map(len, batch)) + len(part) > SLICE:
            yield pl.concat(batch, how="diagonal_relaxed", rechunk=True)
            batch = []
        batch.append(part)
    if batch:
        yield pl.concat(batch, how="diagonal_relaxed", rechunk=True)


def _read_file(
    file: Location, columns: Sequence[str] | None, if_judged: Sequence[str], among: pl.Expr | None
) -> Iterator[pl.DataFrame]:
    if among is not None:  # whether a file is worth fetching shows in a small column
        with scan(file, among.meta.root_names()) as table:
            if not table.select(among.any()).collect().item():
                return
    with scan(file, *_fetched(columns, [*KEYS, *if_judged])) as table:
        require(table.collect_schema().names(), KEYS)
        chosen = _choose(table, columns, [*KEYS, *(if_judged if if_judged and _is_judged(table) else ())])
        table = (table if among is None else table.filter(among)).select(name for name in chosen if name not in NAMES)
        for start in count(0, SLICE):
            part = table.slice(start, SLICE).collect()
            yield part
            if len(part) < SLICE:
                return


def _fetched(columns: Sequence[str] | None, also: Sequence[str]) -> tuple[set[str] | None, set[str]]:
    """What to ask an object store for, and what to leave out."""
    return (None, {*BULKY} - {*also}) if columns is None else ({*columns, *also}, set())


def _read_table(path: Location, columns: Sequence[str] | None, if_judged: Sequence[str]) -> Iterator[pl.DataFrame]:
    with using(path):
        if isinstance(path, ObjectPath) and path.suffix.lower() == ".parquet":
            metrics = pl.DataFrame(path.read_columns(["metric"])).rename(str.lower)
            if_judged = if_judged if _is_judged(metrics.lazy()) else ()
        for table, place in scan_table(path, columns or (), *_fetched(columns, [*KNOWN, *if_judged])):
            require(table.collect_schema().names(), REQUIRED)
            extra = if_judged if if_judged and _is_judged(table) else ()
            table = table.select(_choose(table, columns, [*KNOWN, *extra]))
            for start in range(0, table.select(pl.len()).collect().item() or 1, SLICE):
                samples = standardize(table.slice(start, SLICE).collect(), start, place)
                yield samples.select(_choose(samples.lazy(), columns, extra))


def _is_judged(table: pl.LazyFrame) -> bool:
    return table.collect_schema().get("metric") in (pl.String, pl.Categorical, pl.Enum) and bool(
        table.select((pl.col("metric").cast(pl.String) == "win_rate").any()).collect().item()
    )


def _choose(table: pl.LazyFrame, columns: Sequence[str] | None, also: Sequence[str] = ()) -> list[str]:
    schema = table.collect_schema()
    if columns is None:
        columns = [name for name, dtype in schema.items() if name not in BULKY and not dtype.is_nested()]
    # Some column must stay, or the frame would lose its rows and look like an empty run.
    return [name for name in schema if name in columns or name in also] or schema.names()[:1]


def scan_table(
    path: Location, named: Sequence[str] = (), fetched: set[str] | None = None, without: Collection[str] = ()
) -> Iterator[Part]:
    """A file of samples with all its columns, unchecked. Ours, and those `named`, match in any letter case."""
    if logs := find_logs(path):
        return iter([Part(table=read_logs(logs).lazy(), place=row_place)])
    if path.suffix.lower() not in SUFFIXES:
        cause = "expected a run folder, a log of lm-eval or Inspect, or a Parquet, CSV, TSV, JSON, JSONL or .xlsx file"
        raise AnalysisError(cause if path.exists() else "No such file or folder")
    known = [*named, *KNOWN, *OPTIONAL, *REPEATS, *SETTINGS, *BULKY]
    return read_frames(TableFile(path=path, expected=REQUIRED), known, fetched, without)

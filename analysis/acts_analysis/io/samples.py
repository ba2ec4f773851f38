"""Reads samples from a run folder, or from another harness's Parquet or CSV file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path

import polars as pl

from acts_analysis.io.columns import KNOWN, REQUIRED, require, standardize
from acts_analysis.io.errors import using
from acts_analysis.io.locations import Location, ObjectPath, is_folder, locate, parts_of, scan
from acts_analysis.io.manifest import KEYS, NAMES, Manifest, open_run
from acts_analysis.support.errors import AnalysisError

BULKY = ["response", "gold", "meta", "candidates", "events"]
SLICE = 250_000  # rows in memory at once, with all their columns


def load_samples(path: str | Location, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """The current job's rows of a run folder, or all rows of a Parquet or CSV file.

    `columns` defaults to all but the long texts and the lists. Failed and development rows are included.
    """
    path = locate(path)
    manifest = open_run(path, ["samples"]) if is_folder(path) else None
    samples = pl.concat(read_parts(path, manifest, columns), how="diagonal_relaxed")
    if columns is None:
        return samples
    if manifest and samples.is_empty():  # with no file yet, there is nothing to check the names against
        return pl.DataFrame(schema={name: samples.schema.get(name, pl.Null) for name in columns})
    with using(path):
        require(samples.columns, columns)
    return samples.select(list(dict.fromkeys(columns)))


def read_parts(
    path: Location, manifest: Manifest | None, columns: Sequence[str] | None, if_judged: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """One frame for each file or slice of a large one, and at least one. Columns that a file lacks are left out.

    The columns `if_judged` are read only from files that have a judge's preferences.
    """
    if manifest is None:
        yield from _read_table(path, columns, if_judged)
        return
    files = parts_of(path, "samples")
    if not files:
        yield standardize(pl.DataFrame(schema=dict.fromkeys(REQUIRED, pl.String)))
    texts = if_judged if "win_rate" in manifest.tasks["metric"] else ()
    slices = (part for file in files for part in _read_file(file, columns, texts))
    for rows in slices if texts else batches(slices):
        with using(path):
            rows = manifest.current(rows)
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


def _read_file(file: Location, columns: Sequence[str] | None, if_judged: Sequence[str]) -> Iterator[pl.DataFrame]:
    with scan(file, *_fetched(columns, [*KEYS, *if_judged])) as table:
        require(table.collect_schema().names(), KEYS)
        chosen = _choose(table, columns, [*KEYS, *(if_judged if if_judged and _is_judged(table) else ())])
        table = table.select(name for name in chosen if name not in NAMES)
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
            texts = if_judged if _is_judged(pl.DataFrame(path.read_columns(["metric"])).lazy()) else ()
            table = pl.DataFrame(path.read_columns(*_fetched(columns, [*KNOWN, *texts]))).lazy()
        else:
            table = scan_table(path)
        require(table.collect_schema().names(), REQUIRED)
        extra = if_judged if if_judged and _is_judged(table) else ()
        table = table.select(_choose(table, columns, [*KNOWN, *extra]))
        if path.suffix.lower() == ".parquet":
            starts = range(0, table.select(pl.len()).collect().item(), SLICE)
            slices: Iterable[pl.DataFrame] = (table.slice(start, SLICE).collect() for start in starts)
        else:
            slices = table.collect_batches(chunk_size=SLICE)
        before = 0
        for part in chain(slices, [pl.DataFrame(schema=table.collect_schema())]):
            if len(part) or not before:
                samples = standardize(part, before)
                yield samples.select(_choose(samples.lazy(), columns, extra))
            before += len(part)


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


def scan_table(path: Location) -> pl.LazyFrame:
    """A file of samples with all its columns, unchecked."""
    with path.open("rb") as handle:
        source = path if isinstance(path, Path) else handle.read()
        handle.seek(0)
        if path.suffix.lower() == ".parquet":
            return pl.scan_parquet(source, glob=False)
        if path.suffix.lower() not in (".csv", ".tsv"):
            raise AnalysisError("expected a run folder, or a .parquet, .csv or .tsv file")
        separator = chr(max(b",;\t", key=handle.readline().count))
    # Everything is read as text, so that the ids 007 and 7 stay apart.
    table = pl.scan_csv(source, separator=separator, infer_schema=False, glob=False)
    for name in KNOWN:
        if f"{name}_duplicated_0" in table.collect_schema():
            raise AnalysisError(f"there are two columns named {name!r}")
    return table.filter(pl.any_horizontal(pl.all().is_not_null()))  # blank lines

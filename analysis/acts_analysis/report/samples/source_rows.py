"""Reads one run's or file's samples for a listing, with ids that are unique in the whole report."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from acts_analysis.io.columns import CELL, IS_TEST, KNOWN, REPEATS, level, optional, standardize
from acts_analysis.io.errors import using
from acts_analysis.io.samples import read_parts
from acts_analysis.results.frames import Results

Columns = Mapping[str, pl.DataType]

_TEXTS = ["model", "task", "label", "instance_id", "split", "metric", "stop_reason"]


def source_parts(
    results: Results, index: int, columns: Columns, *, cells: pl.DataFrame | None, ids: Collection[str] | None
) -> Iterator[pl.DataFrame]:
    """Give the samples of the source at `index` that are of these `cells`, or have these `ids`."""
    source, among, before = results.sources[index], None, 0
    path, manifest = source.path, source.manifest
    assert path
    if cells is not None and cells.is_empty():
        return
    # A stored id depends on no name, so two runs can share it.
    prefix = f"file{index + 1}-row" if not manifest else f"run{index + 1}-" if len(results.sources) > 1 else ""
    if manifest and ids is not None:
        among = pl.col("sample_id").is_in([each.removeprefix(prefix) for each in ids if each.startswith(prefix)])
    elif manifest and cells is not None:
        among = pl.col("config_id").is_in(manifest.configs.join(cells, on=CELL, how="semi")["config_id"].implode())
    names = [*KNOWN, *REPEATS, *columns, *(["sample_id", "config_id"] if manifest else [])]
    own = results.all_cells.filter(source=index)
    turns = _Turns() if (own["samples"] + own["failed"] + own["ungraded"] > own["n"]).any() else None
    for part in read_parts(path, manifest, names, among=among, files=source.files):
        if part.is_empty():
            continue
        with using(path):
            part = standardize(part).cast(dict.fromkeys(_TEXTS, pl.String)).with_row_index("row", before + 1)
        before += len(part)
        rows = part.select(
            *KNOWN,
            *(level(part, name) for name in REPEATS),
            *(_column(part, name, dtype, is_ours=bool(manifest)) for name, dtype in columns.items()),
            sample_id=pl.concat_str(pl.lit(prefix), "sample_id" if manifest else "row"),
            counted=IS_TEST,
        )
        if manifest and manifest.contests:
            rows = rows.with_columns(pl.col("counted") & part["row"].is_in(manifest.judged(part)["row"].implode()))
        if turns and "seed" not in part.columns:
            rows = rows.with_columns(seed=turns.of(rows))
        rows = rows if ids is None else rows.filter(pl.col("sample_id").is_in(list(ids)))
        yield rows if cells is None else rows.join(cells, on=CELL, how="semi", maintain_order="left")


class _Turns:
    """Numbers the rows that repeat an instance, over all the slices of a file that names no seeds."""

    def __init__(self) -> None:
        self._seen = pl.DataFrame(schema={"key": pl.UInt64, "seen": pl.Int32})

    def of(self, rows: pl.DataFrame) -> pl.Series:
        keys = rows.select(key=pl.struct(*CELL, "instance_id", "demo_seed", "ordering").hash())
        found = keys.join(self._seen, on="key", how="left", maintain_order="left")
        turn = pl.col("seen").fill_null(0) + pl.int_range(pl.len(), dtype=pl.Int32).over("key")
        found = found.select("key", seen=turn + 1)
        self._seen = pl.concat([self._seen, found]).group_by("key").max()
        return found["seen"] - 1


def _column(part: pl.DataFrame, name: str, dtype: pl.DataType, *, is_ours: bool) -> pl.Series:
    """In another harness's file, a nested column of one of our names may hold anything."""
    if not dtype.is_nested():
        return optional(part, name, dtype)
    return part[name] if is_ours else pl.repeat(None, len(part), dtype=dtype, eager=True).alias(name)

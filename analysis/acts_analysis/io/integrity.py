"""Finds the parts of a run that are damaged, missing or not its own, and says how to recover."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from acts_analysis.io.checksums import Checksum, Checksums, checksum, read_checksums
from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, PRUNED, RETIRED, TABLES, table_of
from acts_analysis.io.locations import Location, part_sizes, scan
from acts_analysis.support.errors import AnalysisError

_SAMPLE = ["config_id", "instance_hash", "seed", "ordering"]
_KEYS = {
    "samples": _SAMPLE,
    RETIRED: _SAMPLE,
    "traces": ["unit_id", "branch_id", "start"],
    "heads": ["condition_id", "instance_hash"],
}
_AGAIN = "run the job again, which makes only what was lost"
_REMEDIES = {
    "damaged": f"Restore it from a copy, or move it out of the run and {_AGAIN}",
    "missing": f"Restore it from a copy, or {_AGAIN}",
    "extra": "Move it out of the run",
}
_WITHOUT_GRADING = (
    "Restore it from a copy. Or run the job again without it: the samples stay, but cannot be graded again"
)
_SHOWN = 5
_THREADS = 4  # each holds one part


@dataclass(frozen=True)
class Fault:
    name: str  # inside the run
    kind: Literal["damaged", "missing", "extra"]
    cause: str

    def message(self, run: Location) -> str:
        remedy = _WITHOUT_GRADING if self.name == PRUNED else _REMEDIES[self.kind]
        return f"{run / self.name} {self.cause}. {remedy}."


@dataclass(frozen=True)
class Survey:
    found: dict[str, Checksum]  # of the parts that were read
    faults: list[Fault]


def check_run(run: Location, format_version: int, tables: Collection[str] = TABLES) -> None:
    """Refuse a run that is not whole. Every part's name and size is checked, and the content of those of `tables`."""
    if format_version == 1:
        refuse(run, faults_in_rows(run, tables))
    elif (listed := read_checksums(run)) is None:
        raise AnalysisError(
            f"{run / CHECKSUMS} is missing. Restore it, or run the job again, which takes the parts as they are"
        )
    elif survey(run, listed, tables).faults:
        # A part that was being replaced can arrive torn from an object store, though not twice.
        refuse(run, survey(run, read_checksums(run) or {}, tables).faults)


def refuse(run: Location, faults: Sequence[Fault]) -> None:
    """Raise an error for these faults, if there are any."""
    lines = [fault.message(run) for fault in faults[:_SHOWN]]
    if len(faults) > _SHOWN:
        lines.append(f"There are {len(faults) - _SHOWN:,} more such files.")
    if lines:
        raise AnalysisError("\n".join(lines))


def survey(run: Location, listed: Checksums, tables: Collection[str] = TABLES) -> Survey:
    """Set the run's parts against `listed`, which was read before this call. The run may be going on."""
    sizes = {name: size for table in TABLES for name, size in part_sizes(run, table).items()}
    found = read_parts_checksums(run, [name for name in sizes if table_of(name) in tables])
    later = read_checksums(run) or {}
    faults = []
    for name in sorted({*sizes, *listed}):
        versions = listed.get(name, [None])
        if name in found:
            whole = found[name] in versions
        else:
            whole = sizes.get(name) in [version and version.size for version in versions]
        if whole or later.get(name) != listed.get(name):  # the run has written it meanwhile
            continue
        if name not in sizes:
            faults.append(Fault(name, "missing", "is missing"))
        elif name in listed:
            faults.append(Fault(name, "damaged", "is damaged: it does not match its checksum"))
        else:
            faults.append(Fault(name, "extra", "is a copy, or was not written by this run"))
    return Survey(found, faults)


def read_parts_checksums(run: Location, names: Sequence[str]) -> dict[str, Checksum]:
    def read(name: str) -> Checksum:
        with using(path := run / name):
            return checksum(path.read_bytes())

    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(zip(names, pool.map(read, names), strict=True))


def faults_in_rows(run: Location, tables: Collection[str] = TABLES) -> list[Fault]:
    """What shows without checksums: a part that cannot be read, rows stored twice, and samples that have no trace."""
    try:
        faults = [fault for table in _KEYS if table in tables for fault in _repeats(run, table)]
        if "samples" in tables and PRUNED not in part_sizes(run, table_of(PRUNED)):
            # In this order, since a run commits traces before their samples.
            units = _hashes(run, "samples", ["unit_id"], pl.col("error").is_null() & pl.col("unit_id").is_not_null())
            roots = _hashes(run, "traces", ["unit_id"], pl.col("parent_id").is_null())
            if lost := len(np.setdiff1d(units, roots)):
                faults.append(Fault("traces", "missing", f"lacks a part, which held the traces of {lost:,} units"))
    except _Unreadable as error:
        return [error.args[0]]
    return faults


class _Unreadable(Exception):
    """Carries the fault of a part that is no Parquet file of its table."""


def _repeats(run: Location, table: str) -> list[Fault]:
    keys, hashes = _KEYS[table], np.sort(_hashes(run, table, _KEYS[table], pl.lit(True)))
    if not len(twice := hashes[1:][hashes[1:] == hashes[:-1]]):
        return []
    suspect = _hash(keys).is_in(pl.lit(pl.Series(twice).implode()))
    # The shortest name first, since a copy's is seldom shorter than its original's.
    names = sorted(part_sizes(run, table), key=lambda name: (len(name), name))
    rows = pl.concat(_rows(run, name, keys, suspect).with_columns(part=pl.lit(name)) for name in names)
    rows = rows.with_columns(first=pl.first("part").over(keys)).filter(~pl.struct(keys).is_first_distinct())
    return [
        Fault(name, "damaged", "holds some rows twice")
        if name == first
        else Fault(name, "extra", f"repeats rows of {first}, which would count twice")
        for name, first in rows.unique("part", maintain_order=True).select("part", "first").rows()
    ]


def _hashes(run: Location, table: str, keys: list[str], kept: pl.Expr) -> np.ndarray:
    """Eight bytes for each row, since the keys of a large run would not fit in memory."""
    parts = (_rows(run, name, keys, kept).select(_hash(keys)).to_series().to_numpy() for name in part_sizes(run, table))
    return np.concatenate([np.empty(0, np.uint64), *parts])


def _hash(keys: list[str]) -> pl.Expr:
    return pl.struct(pl.col(key).cast(pl.String) for key in keys).hash()


def _rows(run: Location, name: str, keys: list[str], kept: pl.Expr) -> pl.DataFrame:
    try:
        with scan(run / name, {*keys, *kept.meta.root_names()}) as rows:
            return rows.filter(kept).select(pl.col(keys).cast(pl.String)).collect()
    except AnalysisError as error:
        cause = str(error).removeprefix(f"{run / name}: ")
        raise _Unreadable(Fault(name, "damaged", f"cannot be read ({cause:.200})")) from None

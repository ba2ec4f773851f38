"""Sets aside the rows that rest on lost traces. Decoding again may give other tokens, which they would not fit."""

import polars as pl

from acts_analysis.io.checksums import checksum
from acts_analysis.io.layout import ORPHANED, RETIRED, table_of
from acts_ray.results.folder import RunFolder, parquet_bytes
from acts_ray.support.progress import note

_UNIT = pl.col("unit_id").hash()


def set_aside(folder: RunFolder) -> None:
    """Move the segments that no longer lead back to a prompt, and the samples whose text they or lost ones held."""
    parts = folder.parts("traces")
    none = pl.DataFrame(
        schema=dict.fromkeys(["unit", "branch", "parent"], pl.UInt64)
        | dict.fromkeys(["offset", "start", "end", "part"], pl.Int32)
        | {"row": pl.UInt32}
    )
    segments = pl.concat([none, *(_segments(folder, name, number) for number, name in enumerate(parts))])
    sound = _sound(segments)
    for (number,), cut_off in segments.join(sound, on=["part", "row"], how="anti").group_by("part"):
        _move(folder, parts[number], cut_off["row"])
    lengths, units = _lengths(sound), sound["unit"].unique()
    moved = 0
    for name in folder.parts("samples") + folder.parts(RETIRED):
        samples = pl.DataFrame(
            folder.read_table(name, ["unit_id", "candidates", "error", "prompt_tokens"])
        ).with_row_index("row")
        # A sample from a pool has no prompt, and no stored trace.
        ends = (
            samples.filter(pl.col("error").is_null(), pl.col("prompt_tokens").is_not_null())
            .explode("candidates")
            .unnest("candidates")
        )
        ends = ends.select("row", "end", unit=_UNIT, branch=_branch("branch_id")).join(lengths, on="branch", how="left")
        # A branch that decoded nothing has no segment.
        lost = ends.filter(~pl.col("unit").is_in(units.implode()) | (pl.col("end") > pl.col("length").fill_null(0)))
        if len(lost):
            _move(folder, name, lost["row"])
            moved += lost["row"].n_unique()
    if moved:
        note(f"{moved:,} samples have lost their traces, and are now in {folder.path / ORPHANED}")


def _branch(column: str) -> pl.Expr:
    """As a number, since the ids of a large run would not fit in memory. Unshared units have the same branch ids."""
    return pl.when(pl.col(column).is_not_null()).then(pl.concat_str("unit_id", column).hash())


def _segments(folder: RunFolder, name: str, number: int) -> pl.DataFrame:
    columns = ["unit_id", "branch_id", "parent_id", "offset", "start", "decoded_tokens"]
    return pl.DataFrame(folder.read_table(name, columns)).select(
        unit=_UNIT,
        branch=_branch("branch_id"),
        parent=_branch("parent_id"),
        offset="offset",
        start="start",
        end=pl.col("start") + pl.col("decoded_tokens"),
        part=pl.lit(number, pl.Int32),
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
    )


def _sound(segments: pl.DataFrame) -> pl.DataFrame:
    """The segments that have no gap before them, in their own branch or in any above it."""
    gap = pl.col("start") != pl.col("end").shift(fill_value=0)
    sound = segments.sort("start", "end").filter((gap.cum_sum() == 0).over("branch"))
    while True:
        parents = _lengths(sound).rename({"branch": "parent"})
        kept = sound.join(parents, on="parent", how="left")
        kept = kept.filter(pl.col("parent").is_null() | (pl.col("offset") <= pl.col("length"))).drop("length")
        if len(kept) == len(sound):
            return sound
        sound = kept


def _lengths(segments: pl.DataFrame) -> pl.DataFrame:
    return segments.group_by("branch").agg(length=pl.max("end"))


def _move(folder: RunFolder, name: str, rows: pl.Series) -> None:
    table = folder.read_table(name)
    leaves = pl.int_range(len(table), eager=True, dtype=pl.UInt32).is_in(rows.implode())
    content = parquet_bytes(table.filter(leaves.to_arrow()))
    # Named by content, so that neither a second loss nor a second try replaces what the first set aside.
    kind = "traces" if table_of(name) == "traces" else "samples"
    folder.write(f"{ORPHANED}/{kind}-{checksum(content).sha256[:16]}.parquet", content)
    folder.write_table(name, table.filter((~leaves).to_arrow()))

"""Goes through all samples a slice at a time, and sets each against the same sample of its baselines."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from acts_analysis.io.columns import CELL, FAILED, OPTIONAL, REPEATS
from acts_analysis.io.metrics import NO_GOLD
from acts_analysis.report.samples.kinds import KINDS, REFERENCES, VALUE, flag
from acts_analysis.report.samples.source_rows import Columns, source_parts
from acts_analysis.results.frames import Results
from acts_analysis.tables.baselines import baseline_pairs
from acts_analysis.tables.breakdowns import stratifications

_OPTIONAL = {name: OPTIONAL[name] for name in ("instance_hash", "correct_strict", "error_class", "grade_error")}
_TWIN = ["instance", *REPEATS]


@dataclass(frozen=True, kw_only=True)
class Listing:
    results: Results
    references: pl.DataFrame  # `cell`, a cell for each of `REFERENCES` or null, and `compares_answers`

    def parts(
        self, also: Columns | None = None, *, cells: pl.DataFrame | None = None, ids: Collection[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Give the samples of these `cells`, or with these `ids`, with a flag for each kind and the columns `also`."""
        for rows in self._read(also or {}, cells, ids):
            rows = rows.join(self.references, on="cell", how="left", maintain_order="left")
            for reference in REFERENCES:
                rows = self._with_twins(rows, reference)
            yield rows.with_columns(**{flag(name): kind.holds for name, kind in KINDS.items()})

    @cached_property
    def strata(self) -> pl.DataFrame:
        """For each `instance`, the `strata` that it is in, named as `stratum_name` does."""
        found = [pl.DataFrame(schema={"instance": pl.UInt32, "key": pl.String, "stratum": pl.String})]
        for items in self.results.items.partition_by("task"):
            for key, values, codes in stratifications(items["meta"]):
                own = pl.Series(values).gather(codes[codes >= 0])
                found.append(items.filter(codes >= 0).select("instance", key=pl.lit(key), stratum=own))
        return pl.concat(found).group_by("instance").agg(strata=stratum_name())

    def _with_twins(self, rows: pl.DataFrame, reference: str) -> pl.DataFrame:
        twins, levels = self._twins
        lent = (_lent(rows, reference, self.results.replicates, levels, name) for name in REPEATS)
        keys = rows.select("instance", *lent, cell=reference)
        twins = twins.filter(pl.col("cell").is_in(keys["cell"].unique().implode()))
        found = keys.join(twins, on=["cell", *_TWIN], how="left", maintain_order="left")
        return rows.hstack(found.select(pl.col("id", "value", "answer").name.prefix(f"{reference}_")))

    @cached_property
    def _twins(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The samples of all baselines, and the seeds and so on that each has."""
        wanted = pl.concat(self.references[name] for name in REFERENCES).drop_nulls().implode()
        # A failure of the baseline is no gain of a policy's.
        kept = {"id": pl.col("sample_id"), "value": pl.when(~FAILED).then("value"), "answer": pl.col("answer_hash")}
        parts = self._read({}, self.results.all_cells.filter(pl.col("cell").is_in(wanted)), None)
        schema = {"cell": pl.UInt32, "instance": pl.UInt32, **dict.fromkeys(REPEATS, pl.Int32)}
        empty = pl.DataFrame(schema=schema | {"id": pl.String, "value": pl.Float64, "answer": pl.UInt64})
        twins = pl.concat([empty, *(rows.filter("counted").select("cell", *_TWIN, **kept) for rows in parts)])
        return twins.unique(["cell", *_TWIN], keep="first"), twins.select("cell", *REPEATS).unique()

    def _read(self, also: Columns, cells: pl.DataFrame | None, ids: Collection[str] | None) -> Iterator[pl.DataFrame]:
        compared = {"answer_group": pl.String()} if self.references["compares_answers"].any() else {}
        columns = {**_OPTIONAL, **compared, **also}
        answer = pl.col("answer_group") if compared else pl.lit(None, pl.String)
        numbers = self.results.all_cells.select(*CELL, "cell", "split")
        for index in range(len(self.results.sources)):
            for rows in source_parts(self.results, index, columns, cells=cells, ids=ids):
                rows = rows.with_columns(
                    source=pl.lit(index, pl.UInt32),
                    key=pl.coalesce("instance_hash", "instance_id"),
                    value=VALUE,
                    answer_hash=pl.when(answer.is_not_null() & ~FAILED).then(answer.hash()),
                )
                rows = rows.join(numbers, on=[*CELL, "split"], how="left", maintain_order="left")
                yield rows.join(self._instances, on=["task", "key"], how="left", maintain_order="left").drop("key")

    @cached_property
    def _instances(self) -> pl.DataFrame:
        """A sample names its instance by a hash, or else by an id."""
        named = (self.results.items.select("task", "instance", key=name) for name in ("instance_hash", "instance_id"))
        return pl.concat(named).drop_nulls().unique(["task", "key"], keep="first")


def references(cells: pl.DataFrame, recommendations: pl.DataFrame, baseline: str | None) -> pl.DataFrame:
    """Give a listing's `references`. Where a model and task has no one baseline, a cell's nearest stands in."""
    numbers = cells.select("model", "task", baseline="label", baseline_demos="demos", main="cell")
    mains = recommendations.join(numbers, on=["model", "task", "baseline", "baseline_demos"])
    mains = mains.select("model", "task", "main", compares_answers=pl.col("metric").is_in([NO_GOLD, "agreement"]))
    rows = cells.join(mains, on=["model", "task"], how="left").join(baseline_pairs(cells, baseline), "cell", "left")
    first = pl.coalesce("main", "baseline_cell")
    return rows.select(
        "cell",
        pl.col("compares_answers").fill_null(False),
        baseline=pl.when(first != pl.col("cell")).then(first),
        nearest=pl.when(first != pl.col("baseline_cell")).then("baseline_cell"),
    )


def stratum_name() -> pl.Expr:
    return pl.format("{} = {}", "key", "stratum")


def _lent(rows: pl.DataFrame, reference: str, own: pl.DataFrame, theirs: pl.DataFrame, name: str) -> pl.Series:
    """Give the baseline's seed, or the like, for each row. `own` and `theirs` list those of each cell."""
    found = rows.select("cell", reference, name).unique()
    for title, levels, cell in ("own", own, "cell"), ("theirs", theirs, reference):
        listed = levels.group_by("cell").agg(pl.col(name).unique().sort().alias(title))
        found = found.join(listed, left_on=cell, right_on="cell", how="left")
    found = found.drop_nulls("theirs")
    lent = [_in_turn(level, mine or [], others) for level, mine, others in found[name, "own", "theirs"].rows()]
    mapping = found.select("cell", name, lent=pl.Series(lent, dtype=pl.Int32))
    return rows.select("cell", name).join(mapping, ["cell", name], "left", maintain_order="left")["lent"].alias(name)


def _in_turn(level: int, own: list[int], theirs: list[int]) -> int:
    """A baseline that lacks a level lends its own in turn, beginning with those that no other level pairs with."""
    if level in theirs:
        return level
    unmatched = sorted({*own, level} - {*theirs})
    spare = sorted(theirs, key={*own}.__contains__)
    return spare[unmatched.index(level) % len(spare)]

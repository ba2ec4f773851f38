"""Answers the page's questions about any sample, for `acts view`. The page does the same on those that it holds."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from acts_analysis.report.catalog import Catalog
from acts_analysis.report.samples.branches import paths_of, read_trees, tree_name
from acts_analysis.report.samples.kinds import KINDS, flag
from acts_analysis.report.samples.listing import Listing
from acts_analysis.report.samples.records import STORED, Record, as_records, read_records
from acts_analysis.report.samples.text_search import pattern_for, reached, reads_it

PAGE = 50

_TEXTS = ["answer", "gold", "response"]
_SEARCHED = {name: STORED[name] for name in [*_TEXTS, "unit_id", "candidates"]}
# Ids that are numbers are in the order of their values.
_BY_INSTANCE = [pl.col("task"), pl.col("instance_id").str.len_chars()]
_PLACE = ["instance_id", "ordering", "seed", "model", "label", "demos", "sample_id"]
_ORDERS = {"instance": [], "shortest": [pl.col("total_tokens")], "longest": [-pl.col("total_tokens")]}
_WHOLE = 10**7  # characters and events


class Query(BaseModel, frozen=True, extra="forbid"):
    choices: Mapping[str, str] = {}  # as `Catalog.matching` takes them
    show: Literal[tuple(KINDS)] | None = None  # type: ignore[valid-type]
    find: str = Field(default="", max_length=1000)
    instance: str | None = None
    seed: int | None = None
    stratum: str | None = None
    order: Literal["instance", "shortest", "longest"] = "instance"
    page: int = Field(default=0, ge=0, le=10**7)


class Finder:
    def __init__(self, listing: Listing, catalog: Catalog) -> None:
        self._listing, self._catalog = listing, catalog
        self._reached = lru_cache(4)(reached)

    def search(self, query: Query) -> Record:
        """Give one page of `samples`, the `total` of all pages, and the `counts` that other kinds would have."""
        counts: Counter[str] = Counter()
        first = None
        order = [*_ORDERS[query.order], *_BY_INSTANCE, *map(pl.col, _PLACE)]
        for rows in self._listing.parts(_SEARCHED if query.find else {}, cells=self._catalog.matching(query.choices)):
            rows = self._matching(rows, query)
            counts.update(rows.select(all=pl.len(), **{name: pl.sum(flag(name)) for name in KINDS}).row(0, named=True))
            rows = (rows.filter(flag(query.show)) if query.show else rows).select("task", "total_tokens", *_PLACE)
            rows = rows if first is None else pl.concat([first, rows])
            first = rows.sort(*order, nulls_last=True).head((query.page + 1) * PAGE)
        ids = [] if first is None else first["sample_id"][query.page * PAGE :].to_list()
        samples = list(as_records(read_records(self._listing, ids), characters=400, events=40))
        return {"samples": samples, "total": counts[query.show or "all"], "counts": counts}

    def open(self, sample_id: str) -> Record | None:
        """Give a whole `sample` and the `tree` that it read, or None if there is no such sample."""
        rows = read_records(self._listing, [sample_id])
        for record in as_records(rows, characters=_WHOLE, events=_WHOLE):
            tree = read_trees(self._listing.results.sources, rows)[tree_name(record)]
            for path in paths_of(record, tree):
                tree.show(path)
            return {"sample": record, "tree": tree.records()}
        return None

    def _matching(self, rows: pl.DataFrame, query: Query) -> pl.DataFrame:
        if query.instance is not None:
            rows = rows.filter(instance_id=query.instance)
        if query.seed is not None:
            rows = rows.filter(seed=query.seed)
        if query.stratum is not None:
            members = self._listing.strata.filter(pl.col("strata").list.contains(query.stratum))
            rows = rows.join(members, on="instance", how="semi")
        if not query.find or rows.is_empty():
            return rows
        texts = pl.col("sample_id", "instance_id", "error", "grade_error", *_TEXTS)
        found = pl.any_horizontal(texts.str.contains(pattern_for(query.find)).fill_null(False))
        source = self._listing.results.sources[rows["source"][0]]
        if source.manifest:
            found |= reads_it(rows, self._reached(source.path, query.find))
        return rows.filter(found)

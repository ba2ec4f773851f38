"""Packs the samples that matter most into the page, so that it works when it is sent alone."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from itertools import islice

import polars as pl

from acts_analysis.report.samples.branches import Tree, paths_of, read_trees, tree_name
from acts_analysis.report.samples.listing import Listing
from acts_analysis.report.samples.records import Record, as_records, read_records

TOKENS = 1_000_000  # of the traces in the page
_BYTES = 20_000_000  # of its samples, before they are compressed
_READ_TOKENS = 30_000_000  # of the samples that are read, which bounds the memory that their texts take
_OTHER_TRACES = 20_000  # tokens of one sample's other candidates
_CHARACTERS, _EVENTS = 2000, 400  # of one sample


def pack(listing: Listing, chosen: pl.DataFrame) -> str:
    """Give as many of the `chosen` samples as there is room for, with their traces, as gzipped JSON in base 64."""
    spent = pl.col("total_tokens").fill_null(0)
    rows = read_records(listing, chosen.filter(spent.cum_sum() - spent < _READ_TOKENS)["sample_id"].to_list())
    records = list(_within_room(rows))
    trees = read_trees(listing.results.sources, _traced(rows.head(len(records))))
    _show_traces(records, trees)
    records.sort(key=tree_name)  # a unit's samples are much alike, and compress well together
    content = {"samples": records, "trees": {name: tree.records() for name, tree in trees.items() if tree.shown}}
    return b64encode(gzip.compress(_json(content).encode(), compresslevel=6, mtime=0)).decode()


def _within_room(rows: pl.DataFrame) -> Iterator[Record]:
    room = _BYTES
    for record in as_records(rows, characters=_CHARACTERS, events=_EVENTS):
        if (room := room - len(_json(record))) < 0:
            return
        yield record


def _traced(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the samples of the first units, about as many as have room for their traces."""
    if rows.is_empty():
        return rows
    length = pl.col("total_tokens").fill_null(0) // pl.col("candidates").list.len().clip(1)
    units = rows.group_by("source", "unit_id", maintain_order=True).agg(length=length.max())
    return rows.join(units.filter(pl.cum_sum("length") - pl.col("length") < TOKENS), ["source", "unit_id"], "semi")


def _show_traces(records: list[Record], trees: dict[str, Tree]) -> None:
    """Every sample's own trace goes before the other traces of any vote."""
    room = TOKENS
    for start, end, most in (0, 1, TOKENS), (1, None, _OTHER_TRACES):
        for record in records:
            tree, own_room = trees[tree_name(record)], most
            for path in islice(paths_of(record, tree), start, end):
                if (growth := tree.growth(path)) <= min(room, own_room):
                    tree.show(path)
                    room, own_room = room - growth, own_room - growth


def _json(content: object) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)

"""Samples as the page receives them."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from acts_analysis.io.columns import CELL, REPEATS
from acts_analysis.io.schemas import SAMPLES
from acts_analysis.report.samples.kinds import KINDS, REFERENCES, flag
from acts_analysis.report.samples.listing import Listing
from acts_analysis.signals.triggers import setting, triggers
from acts_analysis.support.labels import clip

Record = dict[str, Any]

STORED = pl.DataFrame(SAMPLES.empty_table()).schema
_PLAIN = ["unit_id", "answer", "gold", "response", "pick", "chosen", "think_tokens", "answer_tokens", "probe_tokens"]
_DETAILS = {name: STORED[name] for name in [*_PLAIN, "candidates", "events"]}
_KEPT = [
    *["sample_id", "source", *CELL, "instance_id", *REPEATS, "split", "metric", "correct", "score", "total_tokens"],
    *["stop_reason", "truncated", *(f"{name}_id" for name in REFERENCES), *_DETAILS],
]
_TRAITS = {"trigger": pl.String(), "threshold": pl.Float64(), "by_confidence": pl.Boolean()}
_LAST_EVENTS = 20  # of very many, these hold the stop


def read_records(listing: Listing, ids: Collection[str]) -> pl.DataFrame:
    """Read these samples in full, in the order of `ids`. It has no columns if there are none."""
    kinds = pl.concat_list(pl.when(flag(name)).then(pl.lit(name)) for name in KINDS).list.drop_nulls()
    parts = [
        rows.select(*_KEPT, "instance", kinds=kinds, error=pl.coalesce("error", "grade_error"))
        for rows in (listing.parts(_DETAILS, ids=ids) if ids else ())
    ]
    if not sum(map(len, parts)):
        return pl.DataFrame()
    found = pl.concat(parts, how="vertical_relaxed").unique("sample_id", keep="first")
    rows = pl.DataFrame({"sample_id": list(ids)}).join(found, on="sample_id", maintain_order="left")
    rows = rows.join(listing.strata, on="instance", how="left", maintain_order="left").drop("instance")
    return rows.join(_traits(listing), on=CELL, how="left", maintain_order="left")


def as_records(rows: pl.DataFrame, *, characters: int, events: int) -> Iterator[Record]:
    """Cut each text to so many `characters`, and keep at most so many `events` of each sample."""
    for row in rows.iter_rows(named=True):
        seen = [(each["position"], each["kind"], brief(each["value"])) for each in row["events"] or ()]
        kept = seen if len(seen) <= events else seen[: events - _LAST_EVENTS] + seen[-_LAST_EVENTS:]
        record = row | {name: row[name] and clip(row[name], characters) for name in ("answer", "gold", "error")}
        record |= {"response": _ending(row["response"], characters), "events": kept, "score": brief(row["score"])}
        record |= {"omitted_events": len(seen) - len(kept) or None}
        record["candidates"] = [_candidate(each, characters // 10) for each in row["candidates"] or ()]
        # Forks hang off the trace that leads to the last candidate. Separate traces have no such order.
        is_last = row["chosen"] is None or any(kind == "fork" for _, kind, _ in seen)
        record["own"] = len(record["candidates"]) - 1 if is_last else row["chosen"]
        yield {name: value for name, value in record.items() if value is not None}


def brief(value: float | None) -> float | None:
    """Keep three digits, and nothing that JSON cannot hold."""
    return float(f"{value:.3g}") if value is not None and abs(value) < float("inf") else None


def _candidate(candidate: Record, characters: int) -> Record:
    answer = candidate["answer"] and clip(candidate["answer"], characters)
    shown = {name: candidate[name] for name in ("position", "branch_id", "end", "correct")}
    return shown | {
        "answer": answer,
        "text": _ending(candidate["text"], characters),
        "score": brief(candidate["score"]),
    }


def _ending(text: str | None, characters: int) -> str | None:
    """A reply ends with its answer, so that part is kept."""
    return text if text is None or len(text) <= characters else f"…{text[-characters:]}"


def _traits(listing: Listing) -> pl.DataFrame:
    """Say which signal each cell reads, and against what threshold."""
    traits = {
        "trigger": pl.when("is_policy").then("trigger"),
        "threshold": setting("threshold").cast(pl.Float64, strict=False),
        "by_confidence": setting("min_confidence").is_not_null(),
    }
    manifests = [source.manifest for source in listing.results.sources if source.manifest]
    empty = pl.DataFrame(schema={**listing.results.cells.select(CELL).schema, **_TRAITS})
    return pl.concat([empty, *(triggers(each).select(*CELL, **traits) for each in manifests)]).unique(CELL)

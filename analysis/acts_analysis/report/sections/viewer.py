"""A few instances in full: the text, the signal, and where each method stopped or forked."""

from collections.abc import Iterator
from itertools import accumulate, chain, islice, zip_longest
from typing import Any

import polars as pl

from acts_analysis.report.blocks import Block, Note, Text, Widget
from acts_analysis.report.data import Data
from acts_analysis.signals.boundaries import readings
from acts_analysis.signals.trees import GROUP, read_traces
from acts_analysis.signals.triggers import setting
from acts_analysis.support.labels import clip, short_labels

TITLE = "Samples"

UNITS = 24
SAMPLES = 60  # of one unit
TOKENS = 150_000  # in the longest samples of all units; their other branches may take as many again
_EVENTS, _CANDIDATES, _TEXT = 400, 40, 20_000  # of one sample; characters of a prompt or a lone response

Row = dict[str, Any]


def blocks(data: Data) -> Iterator[Block]:
    units = sorted(_units(data), key=lambda unit: unit["group"])
    if not units:
        return
    yield Text(
        "Each bar is one configuration reading this instance. Choose one to see its signal and its text, "
        "with what it saw and did marked in place."
    )
    yield Widget("viewer.html", {"units": units})
    yield Note(
        f"{len(units):,} of the prompts, chosen to include right, wrong and disputed answers: they do not show how "
        "common each is. The command “acts show” prints any sample."
    )


def _units(data: Data) -> Iterator[Row]:
    picks = [[(run, samples.filter(unit_id=unit)) for unit in _pick(samples)] for run, samples in data.selections]
    picked = list(islice(_take_turns(picks), UNITS))
    lengths = accumulate(max(samples["total_tokens"].fill_null(0)) for _, samples in picked)
    picked = picked[: max(1, sum(length <= TOKENS for length in lengths))]
    for run, _ in data.selections:
        if own := [samples for source, samples in picked if source == run]:
            traces = read_traces(run, pl.concat(own), ["pieces", "injected_text"])
            for samples in own:
                segments = traces.filter(unit_id=samples["unit_id"][0]) if len(traces) else traces
                yield _unit(samples, segments, data, 2 * TOKENS // len(picked))


def _pick(samples: pl.DataFrame) -> Iterator[str]:
    """Units by turns: among models and tasks, and within each among the disputed, the wrong and the right."""
    share = pl.col("score").mean()
    kind = pl.when(pl.col("score").n_unique() > 1).then(0).when(share < 0.5).then(1).otherwise(2)
    units = samples.group_by(*GROUP, "unit_id").agg(kind=kind).sort("unit_id")
    units = units.with_columns(turn=pl.int_range(pl.len()).over(*GROUP, "kind")).sort("turn", "kind")
    units = units.with_columns(turn=pl.int_range(pl.len()).over(GROUP)).sort("turn", *GROUP)
    yield from units["unit_id"].head(UNITS)


def _take_turns(lists: list[list[Any]]) -> Iterator[Any]:
    return (item for item in chain.from_iterable(zip_longest(*lists)) if item is not None)


def _unit(samples: pl.DataFrame, segments: pl.DataFrame, data: Data, room: int) -> Row:
    stored: dict[str, Row] = {}
    for segment in segments.iter_rows(named=True):
        branch = stored.setdefault(segment["branch_id"], segment | {"pieces": [], "signal": [], "length": 0})
        branch["length"] += len(segment["tokens"])
        branch["pieces"] += segment["pieces"]
        branch["signal"] += segment["signal"] or []  # a side branch has none
    if "watched" in segments.columns:
        for reading in readings(segments).sort("offset").iter_rows(named=True):
            parent = stored.get(reading["branch_id"], {})
            parent.setdefault("boundaries", []).append((reading["offset"], _brief(reading["value"])))
    threshold = setting("threshold").cast(pl.Float64, strict=False)
    rows = data.named(samples).with_columns(threshold=threshold, bar=setting("min_confidence")).to_dicts()
    names, ending = short_labels([row["label"] for row in rows])
    needed: dict[str, int] = {}  # how far each branch is shown
    shown = []
    for name, row in list(zip(names, rows, strict=True))[:SAMPLES]:
        path = _path(stored, row)
        wanted = needed | {branch: max(end, needed.get(branch, 0)) for branch, end in path}
        if needed and sum(wanted.values()) > room:
            path = []
        else:
            needed = wanted
        shown.append(_sample(name, row) | {"path": path})
    first = rows[0]
    prompt = next((branch["injected_text"] for branch in stored.values() if branch["kind"] == "prompt"), None)
    prompt = prompt if not prompt or len(prompt) <= _TEXT else f"[…]{prompt[-_TEXT:]}"
    simulated = " (simulated)" if first["model"] in data.simulated else ""
    return {
        "group": clip(f"{first['model']}{simulated} · {first['task']}", 200),
        **{key: first[key] for key in ("instance_id", "seed", "ordering", "demos", "metric")},
        "gold": clip(first["gold"] or "", 300),
        "ending": ending,
        "prompt": prompt,
        "omitted": len(rows) - len(shown),
        "samples": shown,
        "branches": {branch: _branch(stored[branch], end) for branch, end in needed.items()},
    }


def _path(stored: dict[str, Row], row: Row) -> list[tuple[str, int]]:
    """The branches from the prompt to a sample's answer, and how far each is read. Empty if any is not stored."""
    if not row["candidates"]:
        return []
    # Forks hang off the trace that leads to the last candidate. Separate traces have no such order.
    forked = any(event["kind"] == "fork" for event in row["events"])
    own = row["candidates"][-1 if forked or row["chosen"] is None else row["chosen"]]
    path: list[tuple[str, int]] = []
    name, end = own["branch_id"], own["end"]
    while name in stored and len(path) < len(stored):
        branch = stored[name]
        if branch["parent_id"] is None:
            return path[::-1]
        if end > branch["length"]:
            break
        path.append((name, end))
        name, end = branch["parent_id"], branch["offset"]
    return []


def _branch(branch: Row, end: int) -> Row:
    return {
        "written": branch["injected_text"] or "",
        "writtenTokens": len(branch["injected"]),
        "pieces": branch["pieces"][:end],
        "signal": [_brief(value) for value in branch["signal"][:end]],
        "boundaries": [reading for reading in branch.get("boundaries", []) if reading[0] < end],
    }


def _sample(name: str, row: Row) -> Row:
    candidates, events = row["candidates"] or [], row["events"] or []  # a failed sample has neither
    chosen = candidates[row["chosen"]] if candidates and row["chosen"] is not None else {}
    listed = sorted({*range(len(candidates))[:_CANDIDATES], row["chosen"] or 0}) if len(candidates) > 1 else []
    # Of very many events, the last ones hold the stop.
    kept = events if len(events) <= _EVENTS else events[: _EVENTS - 20] + events[-20:]
    return {
        "name": clip(name, 200),
        **{key: row[key] for key in ("sample_id", "correct", "stop_reason", "truncated", "total_tokens", "pick")},
        "score": _brief(row["score"]),
        "answer": row["answer"] and clip(row["answer"], 200),
        "response": clip(chosen.get("text") or "", _TEXT // 10),
        "threshold": _brief(row["threshold"]),
        "events": [(event["position"], event["kind"], _brief(event["value"])) for event in kept],
        "trigger": row["trigger"],
        "byConfidence": row["bar"] is not None and any(event["kind"] == "critique" for event in events),
        "omittedEvents": len(events) - len(kept),
        "omittedCandidates": len(candidates) - len(listed) if listed else 0,
        "candidates": [_candidate(candidates[index]) | {"chosen": index == row["chosen"]} for index in listed],
    }


def _candidate(candidate: Row) -> Row:
    text = " ".join((candidate["text"] or "").split())
    answer = candidate["answer"] and clip(candidate["answer"], 80)
    ending = text if len(text) <= 120 else f"…{text[-119:]}"
    return {"position": candidate["position"], "correct": candidate["correct"], "answer": answer, "text": ending}


def _brief(value: float | None) -> float | None:
    """Three digits, and nothing that JSON cannot hold."""
    return float(f"{value:.3g}") if value is not None and abs(value) < float("inf") else None

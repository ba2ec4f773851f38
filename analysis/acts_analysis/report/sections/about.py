"""What was run and how it was analysed, for whoever has to reproduce it."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from acts_analysis.report.blocks import Block, Column, Note, Table, Text
from acts_analysis.report.data import Data

TITLE = "About"

_READ = {"name": "read from", "rows": "samples"}
_MODEL = {"name": "model", "id": "id", "revision": "revision", "engine": "engine", "dtype": "dtype"}
_TASK = {"name": "task", "split": "split", "grader": "grader", "metric": "metric", "judge": "judge"}


def blocks(data: Data) -> Iterator[Block]:
    options = data.options
    kind = "BCa" if options.bca else "percentile"
    yield Text(
        f"Intervals are 95% {kind} bootstrap intervals from {options.resamples:,} resamples of instances, with seed "
        f"{options.seed}, except where a table names another kind. Instances that form a cluster are resampled "
        "together. A sample with no answer is wrong, and so is one that failed to run, which is charged the most that "
        "any configuration spent on its instance, and at least its own configuration's mean."
    )
    sources = data.results.sources
    yield _table(
        [{"name": each.path and each.path.resolve().name, "rows": f"{each.rows:,}"} for each in sources], _READ, ""
    )
    for source in sources:
        if source.manifest and source.path:
            raw = source.manifest.raw
            yield _table(raw["models"], _MODEL, f"The models of {source.path.resolve().name}")
            tasks = [task | {"hub": ", ".join(map("@".join, task["commits"].items()))} for task in raw["tasks"]]
            hub = {"hub": "on the Hub"} if any(task["hub"] for task in tasks) else {}
            yield _table(tasks, _TASK | {"revision": "revision"} | hub, "Its tasks")
            if libraries := raw["libraries"]:
                yield Note(", ".join(f"{name} {version}" for name, version in libraries.items()))


def _table(entries: list[dict[str, Any]], headers: dict[str, str], caption: str) -> Table:
    rows = [[None if entry.get(key) is None else str(entry[key]) for key in headers] for entry in entries]
    table = pl.DataFrame(rows, dict.fromkeys(headers.values(), pl.String), orient="row")
    return Table(table, [Column(name, name) for name in table.columns], caption)

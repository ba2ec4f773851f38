"""AlpacaEval 2.0: instructions, and the reference outputs that a judge compares with the model's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from acts_ray.support.errors import InputError, at
from acts_ray.tasks.benchmarks.benchmark import Benchmark, BenchmarkEntry
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.entry import Places, Text
from acts_ray.tasks.readers.files import file_rows
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task

_COLUMNS = ("instruction_difficulty", "difficulty")


class AlpacaEntry(BenchmarkEntry):
    difficulty: Text | None = None


def parse_alpaca(row: Row) -> Iterator[Instance]:
    # The reference keeps its outer spaces, since the length control counts its characters.
    reference = row.get("output") if isinstance(row.get("output"), str) and row.text("output") else row.text("output")
    meta = {"dataset": row.optional("dataset")} if row.optional("dataset") else {}
    yield Instance("", row.text("instruction"), reference, meta=meta)


def load_alpaca(entry: AlpacaEntry, places: Places) -> list[Task]:
    whole = [replace(one, meta={**one.meta, "index": i}) for i, one in enumerate(ALPACAEVAL.read(entry, places))]
    if entry.difficulty:
        with at("difficulty"):
            values = _difficulties(places.resolve(entry.difficulty), len(whole))
        whole = [replace(one, meta={**one.meta, "difficulty": values[i]}) for i, one in enumerate(whole)]
    return [ALPACAEVAL.task(entry, places, whole)]


def _difficulties(path: Path, count: int) -> dict[int, float]:
    values: dict[int, float] = {}
    for position, row in enumerate(file_rows(path, ("index", *_COLUMNS))):
        index, text = row.integer("index") if row.has("index") else position, row.text(*_COLUMNS)
        if index in values:
            raise row.fault(f"index {index} is given twice")
        try:
            values[index] = float(text)
        except ValueError:
            values[index] = math.nan
        if not math.isfinite(values[index]):
            raise row.fault(f"the difficulty should be a number such as -0.25, got {text!r:.80}")
    # Rows are matched by position, so a table of another length belongs to other instructions.
    if values.keys() != set(range(count)):
        raise InputError(f"{path} should have one row for each index from 0 to {count - 1}; it has {len(values)} rows")
    return values


_FILE = "alpaca_eval_gpt4_baseline.json"
ALPACAEVAL = Benchmark(
    name="alpacaeval",
    description="AlpacaEval 2.0: open instructions, judged against GPT-4 Turbo's outputs (Li, Dubois et al.)",
    licence="CC BY-NC 4.0",
    grader="judge",
    metric="win_rate",
    size=805,
    # The repository's splits need its loading script; the file itself does not.
    test=Source(Hub("tatsu-lab/alpaca_eval", file=_FILE), "alpacaeval", [_FILE, "gpt4_1106_preview_outputs.json"]),
    parse=parse_alpaca,
)

BUILTINS = [ALPACAEVAL.builtin(AlpacaEntry, load_alpaca)]

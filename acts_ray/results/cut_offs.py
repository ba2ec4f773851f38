"""Tells which stored candidates were cut off in their answer. `truncated` is also true if only the thinking was cut."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from acts_analysis.io.layout import PRUNED, RETIRED, table_of
from acts_ray.grading import Rubric
from acts_ray.prompts import phasepilot, styles
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.results.rows import Row
from acts_ray.results.stored_traces import StoredTraces
from acts_ray.support.errors import InputError

_PLACE = ["unit_id", "branch_id", "parent_id", "offset", "kind", "start"]
_OF_SAMPLES = ["sample_id", "unit_id", "candidates", "answer_budget", "prompt", "grading", "demos"]
_STORED = pa.schema({"sample_id": pa.string(), "cut_off": pa.list_(pa.bool_())})

Branches = Mapping[str, Row]


def is_pruned(folder: RunFolder) -> bool:
    """Say whether the run has given up its traces. Two files show it, so that it outlasts the loss of either."""
    return PRUNED in folder.parts(table_of(PRUNED)) or "pruned" in (manifest.read_if_any(folder) or {})


class CutOffs:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def mark(self, rows: Sequence[Row]) -> None:
        """Give each candidate the `cut_off` that it had when it was decoded."""
        doubtful = {row["unit_id"] for row in rows if any(each["truncated"] for each in row["candidates"])}
        if doubtful and (stored := self._stored) is not None:
            _mark_as_stored(rows, stored)
            return
        trees = self._read(doubtful) if doubtful else {}
        for row in rows:
            for candidate in row["candidates"]:
                candidate["cut_off"] = candidate["truncated"] and not _ended(row, candidate, trees[row["unit_id"]])

    def of_all_samples(self) -> pa.Table:
        """Give what a pruned run keeps in place of its traces: the marks of each sample with a truncated candidate."""
        tables = [_STORED.empty_table()]
        for name in self._folder.parts("samples") + self._folder.parts(RETIRED):
            samples = pl.DataFrame(self._folder.read_table(name, _OF_SAMPLES))
            doubtful = samples.filter(pl.col("candidates").list.eval(pl.element().struct["truncated"]).list.any())
            for part in doubtful.iter_slices(5000):
                self.mark(rows := part.to_dicts())
                marks = [[candidate["cut_off"] for candidate in row["candidates"]] for row in rows]
                tables.append(pa.table([part["sample_id"].to_list(), marks], schema=_STORED))
        return pa.concat_tables(tables)

    @cached_property
    def _stored(self) -> pl.DataFrame | None:
        if not is_pruned(self._folder):
            return None
        if PRUNED not in self._folder.parts(table_of(PRUNED)):
            raise InputError(f"{self._folder.path / PRUNED} is missing, and grading needs it; restore it from a copy")
        return pl.DataFrame(self._folder.read_table(PRUNED))

    @cached_property
    def _units(self) -> dict[str, np.ndarray]:
        """For each file of traces, the keys of its units."""
        return {
            name: StoredTraces.keys(pl.DataFrame(self._folder.read_table(name, ["unit_id"]))["unit_id"])
            for name in self._folder.parts("traces")
        }

    def _read(self, units: set[str]) -> Mapping[str, Branches]:
        wanted, segments = StoredTraces.keys(pl.Series(list(units))), []
        for name, keys in self._units.items():
            if np.isin(wanted, keys).any():
                stored = pl.DataFrame(self._folder.read_table(name, [*_PLACE, "tokens", "pieces", "watch"]))
                segments.append(stored.filter(pl.col("unit_id").is_in(units)))
        trees: dict[str, dict[str, Row]] = defaultdict(dict)
        if segments:
            by_branch = pl.concat(segments).sort("start").group_by("unit_id", "branch_id")
            joined = by_branch.agg(pl.first("parent_id", "offset", "kind", "watch"), "tokens", "pieces")
            for branch in _without_thinking(joined).iter_rows(named=True):
                trees[branch["unit_id"]][branch["branch_id"]] = branch
        return trees


def _mark_as_stored(rows: Sequence[Row], stored: pl.DataFrame) -> None:
    marks = dict(stored.filter(pl.col("sample_id").is_in([row["sample_id"] for row in rows])).iter_rows())
    for row in rows:
        for index, candidate in enumerate(row["candidates"]):
            candidate["cut_off"] = candidate["truncated"] and marks[row["sample_id"]][index]


def _without_thinking(branches: pl.DataFrame) -> pl.DataFrame:
    """Most tokens are thinking, which is not needed here and would be slow to turn into Python objects."""
    may_answer = pl.col("kind").is_in(["answer", "sample"])
    return branches.with_columns(pl.when(may_answer).then(pl.col("tokens", "pieces")))


def _ended(row: Row, candidate: Row, branches: Branches) -> bool:
    """Whether a truncated candidate's answer came to its own end, so that it was the thinking that was cut.

    Thinking that is cut is closed by a branch of the kind `answer`. Where the trace does not show one, nothing
    shows that the answer is whole.
    """
    pieces: list[str] = []
    tokens: list[int] = []
    name, end = candidate["branch_id"], candidate["end"]
    while name in branches and (branch := branches[name])["tokens"] is not None:
        tokens[:0] = [token for segment in branch["tokens"] for token in segment][:end]
        pieces[:0] = [piece for segment in branch["pieces"] for piece in segment][:end]
        if branch["kind"] == "answer":
            if len(tokens) < row["answer_budget"]:
                return True
            # The end may have come with the budget's very last token.
            stop = _stop_pattern(row)
            by_token = bool(tokens) and tokens[-1] in branch["watch"]
            return by_token or bool(stop and re.search(stop, "".join(pieces)))
        name, end = branch["parent_id"], branch["offset"]
    return False


def _stop_pattern(row: Row) -> str | None:
    if row["prompt"] == "phasepilot":
        return phasepilot.STOP
    rubric = Rubric.from_json(row["grading"])
    return styles.STOPS.get(rubric.format) if row["demos"] and rubric.grader != "judge" else None

"""The stored head trials of a run: which are done, bringing them up to date, and adding to them."""

from collections.abc import Iterator, Sequence
from time import monotonic

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from acts_analysis.io.schemas import HEADS
from acts_ray.grading import GradingProcess
from acts_ray.heads import work
from acts_ray.heads.conditions import Condition
from acts_ray.heads.plan import Study
from acts_ray.results.folder import RunFolder
from acts_ray.results.writer import PartWriter, next_commit

TABLE = "heads"

_STATE = [
    "trial_id",
    "condition_id",
    "instance_hash",
    "model",
    "task",
    "prompt",
    "gold",
    "grading",
    "grade_error",
    "error",
]


class Store:
    """The scheduler's sink. A unit's rows arrive together, and each commit replaces one file at once."""

    def __init__(self, folder: RunFolder, grader: GradingProcess) -> None:
        self.failed: set[str] = set()  # in an earlier run
        self._folder, self._grader = folder, grader
        self._stored: set[str] = set()
        self._writer: PartWriter | None = None
        self._due = 0.0
        for _, rows in self._states():
            self._stored.update(rows["trial_id"])

    def __contains__(self, trial_id: str) -> bool:
        return trial_id in self._stored

    def refresh(self, study: Study, conditions: Sequence[Condition]) -> None:
        """Forget these conditions' failed trials, so that they run again. Give the rest the job's names and rubrics."""
        cases = {case.hash: case for case in study.groups[study.settings.many].cases}
        right = pl.DataFrame(
            [("", None, None), *((case.hash, case.gold, case.rubric) for case in cases.values())],
            dict.fromkeys(["instance_hash", "gold", "grading"], pl.String),
            orient="row",
        )
        outdated = pl.any_horizontal(
            *(pl.col(key) != study.names[key] for key in study.names),
            *(pl.col(key) != pl.col(f"{key}_right") for key in ("gold", "grading")),
            pl.col("grade_error").is_not_null(),
        )
        self.commit()
        for name, rows in self._states():
            own = rows.filter(pl.col("condition_id").is_in([each.id for each in conditions]))
            own = own.join(right, on="instance_hash").filter(outdated | pl.col("error").is_not_null())
            if own.is_empty():
                continue
            table = self._folder.read_table(name)
            touched = pc.is_in(table["trial_id"], pa.array(own["trial_id"].to_list()))
            changed = [row for row in table.filter(touched).to_pylist() if row["error"] is None]
            for row in changed:
                row["model"] = study.model.name
                if case := cases.get(row["instance_hash"]):
                    row.update(study.names)
                    row.update({"gold": case.gold, "grading": case.rubric} if row["grading"] else {})
            work.grade(changed, self._grader)
            kept = pa.concat_tables([table.filter(pc.invert(touched)), pa.Table.from_pylist(changed, HEADS)])
            self._folder.write_table(name, kept)
            self._writer = None  # it may hold that file's old rows
            failed = set(own.drop_nulls("error")["trial_id"])
            self._stored -= failed
            self.failed |= failed

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        self._writer = self._writer or PartWriter(self._folder, TABLE, HEADS)
        self._writer.add(samples)
        self._stored.update(samples["trial_id"].to_pylist())

    def commit_if_due(self) -> None:
        if (started := monotonic()) >= self._due:
            self.commit()
            self._due = next_commit(started)

    def commit(self) -> None:
        if self._writer:
            self._writer.commit()

    def _states(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for name in self._folder.parts(TABLE):
            yield name, pl.DataFrame(self._folder.read_table(name, _STATE))

"""The steps that a judge and a verifier share. Scores are stored, so that none is paid for twice."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import pyarrow as pa

from acts_ray.results.folder import RunFolder
from acts_ray.results.revise import rewrite
from acts_ray.results.rows import Row
from acts_ray.results.writer import PartWriter
from acts_ray.runtime.launcher import Launcher
from acts_ray.support.progress import Progress

NOT_ASKED = "it was not asked"
_STATE = ["config_id", "instance_hash", "seed", "score", "verifier_calls", "error"]  # what `is_waiting` may read


class ScoringStage(ABC):
    """Finds the samples that wait for a score, asks what no stored score answers, and gives them their verdicts."""

    table: str
    schema: pa.Schema  # its first column is the id of a question
    columns: Sequence[str]  # of a sample, that `questions` reads
    noun: str  # what its progress counts

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self._id = folder, self.schema.names[0]
        self._scores: dict[str, Row | str] = {}  # a stored row, or why there is none
        for name in folder.parts(self.table):
            self._scores |= {row[self._id]: row for row in folder.read_table(name).to_pylist()}
        self._writer = PartWriter(folder, self.table, self.schema)

    def run(self, launcher: Launcher) -> None:
        """Verdicts are given even if asking is cut short, so that what was paid for counts."""
        try:
            if prompts := self._unasked():
                with launcher.meter.stage(len(prompts), noun=self.noun) as progress:
                    self.ask(prompts, launcher, progress)
        finally:
            self._writer.commit()
            for name, indices in self._waiting():
                rewrite(self.folder, name, indices, self.give_verdicts)

    def record(self, question: str, score: Row | str) -> None:
        """Keep a score, which is a row without its id, or the error that came in its place."""
        if not isinstance(score, str):
            score = {self._id: question} | score
            self._writer.add(pa.Table.from_pylist([score], self.schema))
            self._writer.commit_every(1.0)
        self._scores[question] = score

    def score(self, question: str) -> Row | str:
        return self._scores.get(question, NOT_ASKED)

    @abstractmethod
    def is_waiting(self) -> pl.Expr:
        """Select, among the samples that did not fail, those that this stage has to score."""

    @abstractmethod
    def questions(self, sample: Row) -> list[tuple[str, str]]:
        """Give the id and the prompt of each question that a sample's verdict needs."""

    @abstractmethod
    def ask(self, prompts: Mapping[str, str], launcher: Launcher, progress: Progress) -> None:
        """Call `record` for each prompt."""

    @abstractmethod
    def give_verdicts(self, samples: list[Row]) -> None:
        """Change the rows in place."""

    def _unasked(self) -> dict[str, str]:
        prompts: dict[str, str] = {}
        for name, indices in self._waiting():
            for sample in self.folder.read_table(name, list(self.columns)).take(indices).to_pylist():
                prompts |= {key: prompt for key, prompt in self.questions(sample) if key not in self._scores}
        return prompts

    def _waiting(self) -> Iterator[tuple[str, list[int]]]:
        for name in self.folder.parts("samples"):
            rows = pl.DataFrame(self.folder.read_table(name, _STATE)).with_row_index()
            if indices := rows.filter(pl.col("error").is_null(), self.is_waiting())["index"].to_list():
                yield name, indices

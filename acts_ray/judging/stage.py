"""Judges the stored samples that have no verdict. Judgments are stored too, so that none is paid for twice."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from acts_ray.hashing import digest
from acts_ray.job.datasets import Dataset
from acts_ray.job.plan import Plan
from acts_ray.judging import endpoint, local
from acts_ray.judging.judge import CUE, PROMPT, Judge
from acts_ray.progress import Progress
from acts_ray.results.folder import RunFolder
from acts_ray.results.revise import rewrite
from acts_ray.results.rows import Row
from acts_ray.results.schema import JUDGMENTS
from acts_ray.results.writer import PartWriter

_COLUMNS = ["config_id", "instance_hash", "seed", "response", "score", "error", "verifier_calls"]


class _Question(NamedTuple):
    id: str
    prompt: str | None  # None if the response is the reference itself
    ours_first: bool


class JudgeStage:
    def __init__(self, plan: Plan, folder: RunFolder, dataset: Dataset, judge: Judge) -> None:
        self._plan, self._folder, self._judge, self.model = plan, folder, judge, judge.model
        self._instances = dict(zip(dataset.hashes, dataset.task.instances, strict=True))
        self._seeds = {c.id: c.seeds for group in plan.groups if group.dataset is dataset for c in group.configs}
        self._known: dict[str, float | str] = {}  # the probability of A, or an error
        for name in folder.parts("judgments"):
            self._known |= dict(pl.DataFrame(folder.read_table(name, ["judgment_id", "preference"])).iter_rows())
        self._writer = PartWriter(folder, "judgments", JUDGMENTS)

    def unasked(self) -> dict[str, str]:
        questions = (self._question(row) for _, rows in self._unjudged() for row in rows.iter_rows(named=True))
        return {key: prompt for key, prompt, _ in questions if prompt and key not in self._known}

    def ask(self, prompts: dict[str, str]) -> None:
        judge = self._judge
        try:
            with Progress(len(prompts), noun=f"judgments by {judge.name}") as progress:
                if judge.model:
                    local.ask(self._plan, judge.model, prompts, CUE, (" A", " B"), self._record_odds, progress)
                elif judge.endpoint:
                    for key, reply in endpoint.ask(judge.endpoint, prompts.items()):
                        self._record(key, reply)
                        progress.done += 1
                        progress.failed += isinstance(reply, str)
                        progress.show()
        finally:
            self._writer.commit()

    def write_verdicts(self) -> None:
        for name, rows in self._unjudged():
            rewrite(self._folder, name, rows["index"].to_list(), self._give_verdicts)

    def _unjudged(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for name in self._folder.parts("samples"):
            rows = pl.DataFrame(self._folder.read_table(name, _COLUMNS)).with_row_index()
            yield (
                name,
                rows.filter(
                    pl.col("score").is_null() & pl.col("error").is_null() & pl.col("verifier_calls").is_not_null(),
                    pl.col("seed") < pl.col("config_id").replace_strict(self._seeds, default=0),
                    pl.col("instance_hash").is_in(list(self._instances)),
                ),
            )

    def _question(self, row: Row) -> _Question:
        """The order depends on the instance and seed alone, so methods with the same response share a judgment."""
        instance = self._instances[row["instance_hash"]]
        if row["response"] == instance.gold.strip():
            return _Question("", None, True)
        ours_first = int(digest("order", row["instance_hash"], row["seed"]), 16) % 2 == 0
        a, b = (row["response"], instance.gold) if ours_first else (instance.gold, row["response"])
        prompt = PROMPT.format(request=instance.question, a=a, b=b)
        return _Question(digest(self._judge.identity, prompt), prompt, ours_first)

    def _record(self, key: str, reply: float | str) -> None:
        self._known[key] = reply
        if not isinstance(reply, str):
            self._writer.add(pa.table([[key], [self._judge.name], [reply]], schema=JUDGMENTS))
        self._writer.commit_every(1.0)

    def _record_odds(self, key: str, reply: local.Reply | str) -> None:
        self._record(key, reply if isinstance(reply, str) else reply.odds[0])

    def _give_verdicts(self, rows: list[Row]) -> None:
        for row in rows:
            question = self._question(row)
            reply = self._known.get(question.id, "it was not asked") if question.prompt else 0.5
            if isinstance(reply, str):
                row["grade_error"] = f"the judge gave no verdict: {reply}"
            else:
                score = reply if question.ours_first else 1 - reply
                row.update(score=score, correct=score > 0.5, correct_strict=score > 0.5, grade_error=None)

"""Has a separate verifier score the stored candidates of `best_of_n`. Scores are stored, so none is paid for twice."""

from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa

from acts_ray.decoding.dialect import RATING_CUE, VERIFY
from acts_ray.decoding.outcome import Rating
from acts_ray.grading import GradingProcess
from acts_ray.hashing import digest
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.judging import local
from acts_ray.progress import Progress
from acts_ray.results import rows as result_rows
from acts_ray.results.cut_offs import CutOffs
from acts_ray.results.folder import RunFolder
from acts_ray.results.revise import rewrite
from acts_ray.results.rows import Row
from acts_ray.results.schema import RATINGS
from acts_ray.results.writer import PartWriter

_UNSCORED = pl.col("verifier_calls").is_null() & pl.col("error").is_null()
_SPENT = ("prompt_tokens", "total_tokens")
_PROMPT = "<problem>\n{problem}\n</problem>\n\n<reply>\n{reply}\n</reply>\n\n" + VERIFY


class VerifierStage:
    def __init__(self, plan: Plan, folder: RunFolder, model: Model) -> None:
        self._plan, self._folder, self.model = plan, folder, model
        self._groups = {c.id: group for group in plan.groups for c in group.configs if c.verifier == model.name}
        # Even a total that planning found out of reach: it could only estimate the replies in this model's tokens.
        self._totals = {c.id: v.budget.total for g in plan.groups for c, v in zip(g.configs, g.variants, strict=True)}
        self._cases = {group: {case.hash: case for case in group.cases} for group in set(self._groups.values())}
        self._known: dict[str, Row | str] = {}  # a rating, or an error
        for name in folder.parts("ratings"):
            self._known |= {row["rating_id"]: row for row in folder.read_table(name).to_pylist()}
        self._writer = PartWriter(folder, "ratings", RATINGS)

    def unasked(self) -> dict[str, str]:
        prompts: dict[str, str] = {}
        for name, indices in self._waiting():
            table = self._folder.read_table(name, ["config_id", "instance_hash", "candidates", *_SPENT])
            for row in table.take(indices).to_pylist():
                prompts |= {key: prompt for key, prompt in self._questions(row) if key not in self._known}
        return prompts

    def ask(self, prompts: dict[str, str]) -> None:
        try:
            with Progress(len(prompts), noun=f"replies scored by {self.model.name}") as progress:
                local.ask(self._plan, self.model, prompts, RATING_CUE, "12345", self._record, progress)
        finally:
            self._writer.commit()

    def write_verdicts(self) -> None:
        cut_offs = CutOffs(self._folder)
        with GradingProcess(str(self._plan.source.folder)) as grader:

            def change(rows: list[Row]) -> None:
                cut_offs.mark(rows)
                for row in rows:
                    self._score(row)
                result_rows.grade([row for row in rows if not self._groups[row["config_id"]].dataset.judge], grader)

            for name, indices in self._waiting():
                rewrite(self._folder, name, indices, change)

    def _waiting(self) -> Iterator[tuple[str, list[int]]]:
        for name in self._folder.parts("samples"):
            table = self._folder.read_table(name, ["config_id", "instance_hash", "verifier_calls", "error"])
            rows = pl.DataFrame(table).with_row_index().filter(_UNSCORED)
            if indices := [
                index
                for index, config_id, instance in rows.select("index", "config_id", "instance_hash").iter_rows()
                if config_id in self._groups and instance in self._cases[self._groups[config_id]]
            ]:
                yield name, indices

    def _questions(self, row: Row) -> list[tuple[str, str]]:
        """The verifier sees the instruction and the question, without the demonstrations."""
        group = self._groups[row["config_id"]]
        problem = group.style.prefix(()) + self._cases[group][row["instance_hash"]].query
        prompts = (_PROMPT.format(problem=problem, reply=candidate["text"]) for candidate in row["candidates"])
        return [
            (digest(self.model.identity, prompt, self._plan.job.timing), prompt) for prompt in self._paid(row, prompts)
        ]

    def _paid(self, row: Row, prompts: Iterable[str]) -> list[str]:
        """Those within `budget.total`. Decoding kept tokens back for all, but it counted with another tokenizer."""
        if (total := self._totals[row["config_id"]]) is None:
            return list(prompts)
        dialect, left = self.model.dialect, total - sum(row[column] for column in _SPENT)
        cue, paid = len(dialect.encode(dialect.unthinking(RATING_CUE))) + 1, []
        for prompt in prompts:
            if (left := left - len(dialect.prompt(prompt)) - cue) < 0:
                break
            paid.append(prompt)
        return paid

    def _record(self, key: str, reply: local.Reply | str) -> None:
        if isinstance(reply, str):
            self._known[key] = reply
            return
        values = key, self.model.name, Rating(reply.odds).expected, reply.tokens, reply.latency_s
        self._known[key] = row = dict(zip(RATINGS.names, values, strict=True))
        self._writer.add(pa.Table.from_pylist([row], RATINGS))
        self._writer.commit_every(1.0)

    def _score(self, row: Row) -> None:
        replies = [self._known.get(key, "it was not asked") for key, _ in self._questions(row)]
        ratings = [reply for reply in replies if not isinstance(reply, str)]
        if len(ratings) < len(replies):
            row["grade_error"] = f"the verifier gave no score: {next(r for r in replies if isinstance(r, str))}"
            return
        for candidate, rating in zip(row["candidates"], ratings, strict=False):
            candidate["score"] = rating["score"]
        calls, tokens = len(ratings), sum(rating["tokens"] for rating in ratings)
        row.update(verifier_calls=calls, verifier_tokens=tokens, grade_error=None)
        added = {"calls": calls, "probe_tokens": tokens, "total_tokens": tokens, "steps": min(calls, 1)}
        for column, more in added.items():
            row[column] += more
        if row["latency_s"] is not None:
            row["latency_s"] += sum(rating["latency_s"] for rating in ratings)
        result_rows.choose(row)

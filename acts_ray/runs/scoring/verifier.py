"""A separate verifier rates the stored candidates of `best_of_n`."""

from collections.abc import Iterable, Mapping

import polars as pl

from acts_analysis.io.schemas import RATINGS
from acts_ray.decoding.outcome import Rating
from acts_ray.formats.chat_format import RATING_CUE
from acts_ray.formats.messages import transcript
from acts_ray.grading import GradingProcess
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.prompts import briefs
from acts_ray.results import rows as result_rows
from acts_ray.results.cut_offs import CutOffs
from acts_ray.results.folder import RunFolder
from acts_ray.results.rows import Row
from acts_ray.runs.scoring import questions
from acts_ray.runs.scoring.stage import ScoringStage
from acts_ray.runtime.launcher import Launcher
from acts_ray.support.hashing import digest
from acts_ray.support.progress import Progress

_SPENT = ("prompt_tokens", "total_tokens")


class VerifierStage(ScoringStage):
    table, schema, columns = "ratings", RATINGS, ("config_id", "instance_hash", "candidates", *_SPENT)

    def __init__(self, plan: Plan, folder: RunFolder, model: Model) -> None:
        super().__init__(folder)
        self._plan, self.model, self.noun = plan, model, f"replies scored by {model.name}"
        self._groups = {c.id: group for group in plan.groups for c in group.configs if c.verifier == model.name}
        # Even a total that planning found out of reach: it could only estimate the replies in this model's tokens.
        self._totals = {c.id: v.budget.total for g in plan.groups for c, v in zip(g.configs, g.variants, strict=True)}
        self._cases = {group: {case.hash: case for case in group.cases} for group in set(self._groups.values())}
        self._cut_offs, self._grader = CutOffs(folder), GradingProcess(str(plan.source.folder))

    def run(self, launcher: Launcher) -> None:
        with self._grader:
            super().run(launcher)

    def is_waiting(self) -> pl.Expr:
        planned = (
            pl.col("config_id").is_in([config.id for config in group.configs if config.id in self._groups])
            & pl.col("instance_hash").is_in(list(cases))
            for group, cases in self._cases.items()
        )
        return pl.col("verifier_calls").is_null() & pl.any_horizontal(planned)

    def questions(self, sample: Row) -> list[tuple[str, str]]:
        """The verifier sees the instruction and the question, without the demonstrations."""
        group = self._groups[sample["config_id"]]
        case = self._cases[group][sample["instance_hash"]]
        problem = transcript(case.history, group.style.prefix(()) + case.query)
        prompts = (briefs.rating(problem, candidate["text"]) for candidate in sample["candidates"])
        return [
            (digest(self.model.identity, prompt, self._plan.job.timing), prompt)
            for prompt in self._paid(sample, prompts)
        ]

    def ask(self, prompts: Mapping[str, str], launcher: Launcher, progress: Progress) -> None:
        questions.ask(
            launcher, self.model, prompts, cue=RATING_CUE, choices="12345", record=self._record, progress=progress
        )

    def give_verdicts(self, samples: list[Row]) -> None:
        self._cut_offs.mark(samples)
        for sample in samples:
            self._add_ratings(sample)
        result_rows.grade([row for row in samples if not self._groups[row["config_id"]].dataset.judge], self._grader)

    def _paid(self, row: Row, prompts: Iterable[str]) -> list[str]:
        """Keep those within `budget.total`. Decoding kept tokens back for all, but by another tokenizer's count."""
        if (total := self._totals[row["config_id"]]) is None:
            return list(prompts)
        chat_format, left = (
            self.model.chat_format.framed(questions.AT_ONCE),
            total - sum(row[column] for column in _SPENT),
        )
        cue, paid = len(chat_format.encode(RATING_CUE)) + 1, []
        for prompt in prompts:
            if (left := left - len(chat_format.prompt(prompt)) - cue) < 0:
                break
            paid.append(prompt)
        return paid

    def _record(self, reply: Row) -> None:
        if reply["error"]:
            self.record(reply["id"], reply["error"])
            return
        rating = {"verifier": self.model.name, "score": Rating(reply["probabilities"]).expected}
        self.record(reply["id"], rating | {"tokens": reply["tokens"], "latency_s": reply["latency_s"]})

    def _add_ratings(self, row: Row) -> None:
        replies = [self.score(key) for key, _ in self.questions(row)]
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

"""A judge says whether it prefers a sample's response or the task's reference."""

from collections.abc import Mapping

import polars as pl

from acts_analysis.io.schemas import JUDGMENTS
from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.formats.messages import transcript
from acts_ray.job.datasets import Dataset
from acts_ray.job.judges import CUE, PROMPT, Judge
from acts_ray.job.plan import Plan
from acts_ray.results.folder import RunFolder
from acts_ray.results.meter import Meter
from acts_ray.results.rows import Row
from acts_ray.runs.scoring import questions
from acts_ray.runs.scoring.stage import NOT_ASKED, ScoringStage
from acts_ray.runtime.launcher import Launcher
from acts_ray.support.hashing import digest
from acts_ray.support.progress import Progress

_NO_VERDICT = "the judge gave no verdict: "


class JudgeStage(ScoringStage):
    table, schema, columns = "judgments", JUDGMENTS, ("instance_hash", "seed", "response")

    def __init__(self, plan: Plan, folder: RunFolder, dataset: Dataset, judge: Judge) -> None:
        super().__init__(folder)
        self._judge, self.noun = judge, f"judgments by {judge.name}"
        self._instances = dict(zip(dataset.hashes, dataset.task.instances, strict=True))
        self._seeds = {c.id: c.seeds for group in plan.groups if group.dataset is dataset for c in group.configs}

    def is_waiting(self) -> pl.Expr:
        return pl.all_horizontal(
            pl.col("score").is_null(),
            pl.col("verifier_calls").is_not_null(),
            pl.col("seed") < pl.col("config_id").replace_strict(self._seeds, default=0),
            pl.col("instance_hash").is_in(list(self._instances)),
        )

    def questions(self, sample: Row) -> list[tuple[str, str]]:
        """A response that is the reference itself needs no judge."""
        instance, ours = self._instances[sample["instance_hash"]], sample["response"]
        if ours == instance.gold.strip():
            return []
        a, b = (ours, instance.gold) if _goes_first(sample) else (instance.gold, ours)
        prompt = PROMPT.format(request=transcript(instance.history, instance.question), a=a, b=b)
        return [(digest(self._judge.identity, prompt), prompt)]

    def ask(self, prompts: Mapping[str, str], launcher: Launcher, progress: Progress) -> None:
        if model := self._judge.model:
            questions.ask(
                launcher, model, prompts, cue=CUE, choices=(" A", " B"), record=self._record, progress=progress
            )
        elif self._judge.endpoint:
            self._ask_endpoint(self._judge.endpoint, prompts, launcher.meter, progress)

    def give_verdicts(self, samples: list[Row]) -> None:
        for sample in samples:
            asked = self.questions(sample)
            judgment = self.score(asked[0][0]) if asked else self._judgment(0.5)
            if isinstance(judgment, str):
                if asked[0][0] in self._scores or not _has_failed(sample):  # an earlier run's reason is kept
                    sample["grade_error"] = _NO_VERDICT + judgment
            else:
                score = judgment["preference"] if _goes_first(sample) else 1 - judgment["preference"]
                sample.update(score=score, correct=score > 0.5, correct_strict=score > 0.5, grade_error=None)

    def _ask_endpoint(
        self, endpoint: JudgeEndpoint, prompts: Mapping[str, str], meter: Meter, progress: Progress
    ) -> None:
        from acts_ray.engines.judge.asking import ask  # `openai` is slow to import

        # Ids are hashes, so their order scatters the prompts of an instance, which tend to fail together.
        failed = self._failed_before()
        order = sorted(prompts, key=lambda key: (key in failed, key))
        for key, reply in ask(endpoint, ((key, prompts[key]) for key in order), failed_before=failed):
            self.record(key, reply if isinstance(reply, str) else self._judgment(reply))
            progress.count(done=1, failed=isinstance(reply, str))
            progress.show({}, progress.left_at_this_pace())
            meter.check(gpus=0)

    def _failed_before(self) -> set[str]:
        failed: set[str] = set()
        for name, indices in self._waiting():
            samples = self.folder.read_table(name, [*self.columns, "grade_error"]).take(indices).to_pylist()
            failed |= {key for sample in filter(_has_failed, samples) for key, _ in self.questions(sample)}
        return failed

    def _record(self, reply: Row) -> None:
        self.record(reply["id"], reply["error"] or self._judgment(reply["probabilities"][0]))

    def _judgment(self, preference_for_a: float) -> Row:
        return {"judge": self._judge.name, "preference": preference_for_a}


def _has_failed(sample: Row) -> bool:
    reason = sample["grade_error"] or ""
    return reason.startswith(_NO_VERDICT) and reason != _NO_VERDICT + NOT_ASKED


def _goes_first(sample: Row) -> bool:
    """The order depends on the instance and seed alone, so methods with the same response share a judgment."""
    return int(digest("order", sample["instance_hash"], sample["seed"]), 16) % 2 == 0

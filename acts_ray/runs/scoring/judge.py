"""A judge says whether a sample's response passes, or whether it prefers that to the task's reference."""

from abc import abstractmethod
from collections.abc import Mapping

import polars as pl

from acts_analysis.io.schemas import JUDGMENTS
from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.formats.messages import transcript
from acts_ray.grading.reply import reply_of
from acts_ray.job.datasets import Dataset
from acts_ray.job.judges import Judge
from acts_ray.job.plan import Plan
from acts_ray.prompts import briefs
from acts_ray.results.folder import RunFolder
from acts_ray.results.meter import Meter
from acts_ray.results.rows import Row
from acts_ray.runs.scoring import questions
from acts_ray.runs.scoring.stage import NOT_ASKED, ScoringStage
from acts_ray.runtime.launcher import Launcher
from acts_ray.support.hashing import digest
from acts_ray.support.progress import Progress
from acts_ray.tasks.task import Instance

_NO_VERDICT = "the judge gave no verdict: "


def judge_stage(plan: Plan, folder: RunFolder, dataset: Dataset, judge: Judge) -> ScoringStage:
    return (_Preferences if judge.brief is briefs.PREFERENCE else _Grades)(plan, folder, dataset, judge)


class _JudgeStage(ScoringStage):
    """A judgment is the probability that the judge answers A."""

    table, schema, columns = "judgments", JUDGMENTS, ("instance_hash", "seed", "response")

    def __init__(self, plan: Plan, folder: RunFolder, dataset: Dataset, judge: Judge) -> None:
        super().__init__(folder)
        self._judge, self.noun = judge, f"judgments by {judge.name}"
        self._standard = dataset.task.standard
        self._instances = dict(zip(dataset.hashes, dataset.task.instances, strict=True))
        self._seeds = {c.id: c.seeds for group in plan.groups if group.dataset is dataset for c in group.configs}

    def is_waiting(self) -> pl.Expr:
        return pl.all_horizontal(
            pl.col("score").is_null(),
            pl.col("verifier_calls").is_not_null(),
            pl.col("seed") < pl.col("config_id").replace_strict(self._seeds, default=0),
            pl.col("instance_hash").is_in(list(self._instances)),
        )

    @abstractmethod
    def question(self, sample: Row, instance: Instance) -> str | float:
        """Give the judge's prompt, or the judgment if it is plain without asking."""

    @abstractmethod
    def verdict(self, sample: Row, judgment: float) -> Row:
        """Give the columns that a judgment fills."""

    def questions(self, sample: Row) -> list[tuple[str, str]]:
        prompt = self._question(sample)
        return [(digest(self._judge.identity, prompt), prompt)] if isinstance(prompt, str) else []

    def ask(self, prompts: Mapping[str, str], launcher: Launcher, progress: Progress) -> None:
        if model := self._judge.model:
            cue = self._judge.brief.cue
            questions.ask(
                launcher, model, prompts, cue=cue, choices=(" A", " B"), record=self._record, progress=progress
            )
        elif self._judge.endpoint:
            self._ask_endpoint(self._judge.endpoint, prompts, launcher.meter, progress)

    def give_verdicts(self, samples: list[Row]) -> None:
        for sample in samples:
            if not isinstance(prompt := self._question(sample), str):
                sample.update(self.verdict(sample, prompt), grade_error=None)
            elif not isinstance(judgment := self.score(key := digest(self._judge.identity, prompt)), str):
                sample.update(self.verdict(sample, judgment["preference"]), grade_error=None)
            elif key in self._scores or not _has_failed(sample):  # an earlier run's reason is kept
                sample["grade_error"] = _NO_VERDICT + judgment

    def _question(self, sample: Row) -> str | float:
        return self.question(sample, self._instances[sample["instance_hash"]])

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


class _Preferences(_JudgeStage):
    def question(self, sample: Row, instance: Instance) -> str | float:
        if (ours := sample["response"]) == instance.gold.strip():
            return 0.5
        a, b = (ours, instance.gold) if _goes_first(sample) else (instance.gold, ours)
        return briefs.preference(transcript(instance.history, instance.question), a, b)

    def verdict(self, sample: Row, judgment: float) -> Row:
        score = judgment if _goes_first(sample) else 1 - judgment
        return {"score": score, "correct": score > 0.5, "correct_strict": score > 0.5}


class _Grades(_JudgeStage):
    def question(self, sample: Row, instance: Instance) -> str | float:
        if not (reply := _reply(sample)):
            return 0.0
        golds, standard = [instance.gold, *instance.accepted], self._standard
        references, rubrics = ([], golds) if standard.gold_is_rubric else (golds, [])
        rubrics += filter(None, [standard.rubric])
        if reply in references and not rubrics:
            return 1.0
        return briefs.grade(transcript(instance.history, instance.question), references, rubrics, reply)

    def verdict(self, sample: Row, judgment: float) -> Row:
        passes = sample["candidates"][sample["chosen"]]["correct"] = judgment > 0.5
        kind = "correct" if passes else "truncated" if sample["truncated"] else "wrong" if _reply(sample) else "format"
        return {"score": float(passes), "correct": passes, "correct_strict": passes, "error_class": kind}


def _reply(sample: Row) -> str:
    """Thinking that the model's profile did not take out is no part of what is graded."""
    return reply.text if (reply := reply_of(sample["response"])) else ""


def _has_failed(sample: Row) -> bool:
    reason = sample["grade_error"] or ""
    return reason.startswith(_NO_VERDICT) and reason != _NO_VERDICT + NOT_ASKED


def _goes_first(sample: Row) -> bool:
    """The order depends on the instance and seed alone, so methods with the same response share a judgment."""
    return int(digest("order", sample["instance_hash"], sample["seed"]), 16) % 2 == 0

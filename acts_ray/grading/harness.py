"""Grades with a filter and a metric of a task of lm-evaluation-harness, by calling that library."""

import json
import logging
import os
from collections.abc import Mapping
from functools import cache
from numbers import Real
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from acts_ray.grading.clean.latex import boxes_marked
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Fault, Guard, StepError
from acts_ray.grading.locate.statements import statements
from acts_ray.grading.parse.values import Literal, Value
from acts_ray.grading.records import Mark, Rubric
from acts_ray.grading.reply import reply_of
from acts_ray.grading.votes import Ballot
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, describe

# A task file's `!function` is kept as a mapping: its name under the first key, and its folder under one of the others.
FUNCTION, IN_LIBRARY, BESIDE_JOB = "!function", "in_library", "beside_job"
SCORING_KEYS = ("metric_list", "filter_list", "process_results", "doc_to_target", "doc_to_choice")

_NOTHING = ("", "[invalid]")  # what its filters give where they find no answer

Doc = dict[str, Any]


@cache
def library() -> ModuleType:
    os.environ.setdefault("HF_EVALUATE_OFFLINE", "1")  # or some tasks' modules fetch a metric's code from the Hub
    try:
        import lm_eval
    except ImportError:
        raise InputError("lm-evaluation-harness is not installed here; install acts-ray[lm-eval]") from None
    logging.getLogger("lm_eval").setLevel(logging.ERROR)  # its warnings are of its own command line
    return lm_eval


def library_tasks() -> Path:
    return Path(str(library().__file__)).resolve().with_name("tasks")


def with_functions(config: Any, job_folder: Path) -> Any:
    """Give a copy of a task's settings in which each `!function` is imported."""
    if isinstance(config, list):
        return [with_functions(each, job_folder) for each in config]
    if not isinstance(config, dict):
        return config
    if FUNCTION not in config:
        return {key: with_functions(value, job_folder) for key, value in config.items()}
    from lm_eval.tasks._yaml_loader import _import_func_in_yml

    if IN_LIBRARY in config:
        return _import_func_in_yml(config[FUNCTION], library_tasks() / config[IN_LIBRARY])
    return _import_func_in_yml(config[FUNCTION], plugins.located(config[BESIDE_JOB], job_folder))


class Scorer:
    """The filters and metrics of a task, without its data. `has_several_targets` is read off its first document."""

    def __init__(self, config: Mapping[str, Any], job_folder: Path, *, has_several_targets: bool) -> None:
        library()
        from lm_eval.api.task import ConfigurableTask

        class OneEmptyDoc(list[Doc]):
            features: Mapping[str, object] = {}

        class WithoutData(ConfigurableTask):
            eval_docs = OneEmptyDoc([{}])

            def download(self, *_: object) -> None: ...

            def fewshot_docs(self) -> None: ...

        own = with_functions({key: config.get(key) for key in SCORING_KEYS}, job_folder)
        self._task = task = WithoutData(config=own | {"doc_to_text": "", "doc_to_target": "", "doc_to_choice": None})
        task.config.doc_to_target, task.config.doc_to_choice = own["doc_to_target"], own["doc_to_choice"]
        task.multiple_target = has_several_targets
        self.filters = {each.name: each for each in task._filters}

    def filtered(self, name: str, reply: str, doc: Doc) -> Any:
        request = SimpleNamespace(resps=[reply], doc=doc, filtered_resps={})
        self.filters[name].apply([request])
        return request.filtered_resps[name]

    def scores(self, filtered: Any, doc: Doc) -> dict[str, Any]:
        self._task.features = list(doc)
        return dict(self._task.process_results(doc, [filtered]))

    def is_mean_of_gains(self, metric: str) -> bool:
        """Say whether the task reports this metric as its mean over the documents, with more being better."""
        aggregation = self._task.aggregation().get(metric)
        is_mean = aggregation is None or getattr(aggregation, "__name__", "") in ("mean", "nanmean")
        return is_mean and self._task.higher_is_better().get(metric) is not False


def as_score(value: object) -> float | None:
    """Give a metric's value if it is a number from 0 to 1."""
    number = value.item() if getattr(value, "shape", None) == () else value  # type: ignore[attr-defined]
    return float(number) if isinstance(number, Real) and 0 <= float(number) <= 1 else None


class Harness:
    """A reply that its budget cut off is graded as it stands, as that library does."""

    def __init__(self, rubric: Rubric, guard: Guard, import_path: str | None) -> None:
        self.rubric, self._guard, self._doc = rubric, guard, json.loads(rubric.doc)
        self._scoring, self._spans = json.loads(rubric.scoring), Grader(Rubric(grader="span"), guard)
        self._scorer = _scorer(rubric.scoring, import_path)
        if rubric.scoring not in _warm:
            _warm.add(rubric.scoring)
            self._warm_up()

    def mark(self, text: str, cut_off: bool) -> Mark:
        if (reply := _reply(text)) is None:
            return Mark()
        try:
            filtered, score = self._call(reply, is_scored=True)
        except StepError as error:
            return Mark.failed(error.fault)
        answer = self._answer(reply, filtered)
        return Mark(answer=answer, answered=bool(answer), correct=score >= 1, formatted=bool(answer), score=score)

    def ballot(self, text: str, cut_off: bool) -> Ballot:
        if (reply := _reply(text)) is None:
            return Ballot(None)
        try:
            answer = self._answer(reply, self._call(reply, is_scored=False)[0])
        except StepError as error:
            return Ballot(None, fault=error.fault)
        return Ballot(Literal(answer), formatted=True) if answer else Ballot(None)

    def same(self, first: Value, second: Value) -> bool:
        return first == second

    def _answer(self, reply: str, filtered: Any) -> str | None:
        """Where the filter leaves the whole reply to the metric, votes compare the answer that the reply states."""
        while isinstance(filtered, list | tuple) and len(filtered) == 1:
            filtered = filtered[0]
        answer = "" if filtered is None else str(filtered).strip()
        if answer == reply.strip() and statements(boxes_marked(answer)):
            stated = self._spans.ballot(answer, cut_off=False).answer
            answer = stated.text if stated else answer
        return None if answer in _NOTHING else answer

    def _call(self, reply: str, *, is_scored: bool) -> tuple[Any, float]:
        name, metric = self._scoring["filter"], self._scoring["metric"]
        with self._guard.step(self.rubric.scoring, self.rubric.doc, reply, str(is_scored)):
            try:
                filtered = self._scorer.filtered(name, reply, self._doc)
                value = self._scorer.scores(filtered, self._doc)[metric] if is_scored else 0
            except MemoryError:
                raise
            except BaseException as error:
                raise StepError(Fault(f"the task's {metric} failed: {describe(error)}", runaway=False)) from None
        if (score := as_score(value)) is None:
            raise StepError(Fault(f"the task's {metric} is {value!r:.80}, and not from 0 to 1", runaway=False))
        return filtered, score

    def _warm_up(self) -> None:
        """What a metric imports at its first call must not count against the time that a reply may take."""
        try:
            self._scorer.scores(self._scorer.filtered(self._scoring["filter"], "1", self._doc), self._doc)
        except Exception:  # a real reply will show it
            return


_warm: set[str] = set()


@cache
def _scorer(scoring: str, import_path: str | None) -> Scorer:
    given = json.loads(scoring)
    return Scorer(given, Path(import_path or "."), has_several_targets=given["has_several_targets"])


def _reply(text: str) -> str | None:
    """Take any thinking off. A text that has none keeps its spaces, since a filter may depend on them."""
    reply = reply_of(text)
    return reply and (text if reply.text == text.strip() else reply.text)

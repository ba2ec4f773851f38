"""Resolves the `tasks` section, and gives each instance the form in which it is sent and graded."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from acts_ray import grading
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import History
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.job.judges import Judge
from acts_ray.job.schema import PHASEPILOT_KEYS, PromptEntry, TaskEntry
from acts_ray.job.section import Place, Section
from acts_ray.job.variant import Variant
from acts_ray.job.work import Case
from acts_ray.prompts import demos
from acts_ray.prompts.phasepilot import PhasePilot
from acts_ray.prompts.styles import Prose, Style
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import digest
from acts_ray.support.settings import check
from acts_ray.tasks import load_tasks
from acts_ray.tasks.task import Instance, Task


@dataclass(eq=False, kw_only=True)
class Dataset:
    task: Task
    identity: str  # stands for the task in ids
    place: Place
    grader_version: str
    settings: TaskEntry = field(default_factory=TaskEntry)
    judge: Judge | None = None
    _styles: dict[tuple[str, ...], Style] = field(default_factory=dict)
    _cases: dict[int, list[Case]] = field(default_factory=dict)
    _lengths: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    _draws: dict[int, list[Instance]] = field(default_factory=dict)

    @cached_property
    def hashes(self) -> list[str]:
        """Hash what the model reads. A corrected gold answer needs a new verdict, not a new generation."""
        return [digest(each.id, each.question, *each.layout, *each.history) for each in self.task.instances]

    def with_task(self, task: Task) -> "Dataset":
        """Give a copy for other instances, with nothing that was worked out for these."""
        return replace(self, task=task, _styles={}, _cases={}, _lengths={}, _draws={})

    def own_variants(self, variants: Sequence[Variant]) -> list[Variant]:
        """Give the variants with what the task decides: its count of demonstrations, or its whole wording."""
        count, borrowed = self.settings.demos, self.task.borrowed
        variants = [variant if count is None else variant.with_demos(count) for variant in variants]
        return (
            [variant.with_raw_prompts(templated=borrowed.templated) for variant in variants] if borrowed else variants
        )

    def style(self, prompt: PromptEntry) -> Style:
        """Give the same object for the same style, so that what is made from it can be kept by its id."""
        task, settings = self.task, {key: getattr(prompt, key) for key in PHASEPILOT_KEYS}
        if prompt.style == "phasepilot" and self.judge:
            raise InputError(f"the phasepilot style needs short answers, and {task.name} is judged")
        style = PhasePilot(task, **settings) if prompt.style == "phasepilot" else Prose(prompt.style, task)
        return self._styles.setdefault((prompt.style, *settings.values()), style)

    def cases(self, style: Style) -> list[Case]:
        if id(style) not in self._cases:
            self._cases[id(style)] = [
                Case(
                    id=instance.id,
                    hash=instance_hash,
                    query=style.query(instance),
                    gold=instance.gold or None,
                    rubric=self.rubric(instance, style.format, style.fields, style.state).to_json(),
                    meta=json.dumps(instance.meta, ensure_ascii=False),
                    history=instance.history,
                )
                for instance, instance_hash in zip(self.task.instances, self.hashes, strict=True)
            ]
        return self._cases[id(style)]

    def query_lengths(self, style: Style, chat_format: ChatFormat) -> np.ndarray:
        """Count each query's tokens as it is split after a prefix, with those of the turns before it."""
        tokenizer = chat_format.tokenizer
        if (key := (id(style), id(tokenizer))) not in self._lengths:
            seam = style.prefix(())[-8:]
            lengths = (len(tokenizer.encode(seam + case.query, literal=True)) for case in self.cases(style))
            self._lengths[key] = np.fromiter(lengths, np.int64)
        if (of_histories := (0, id(chat_format))) not in self._lengths:
            self._lengths[of_histories] = self._history_lengths(chat_format)
        return self._lengths[key] + self._lengths[of_histories]

    def distractor_tokens(self, tokenizer: Tokenizer) -> float:
        """Count the tokens of an instance's distractors, on average."""
        if (key := (0, id(tokenizer))) not in self._lengths:
            texts = (instance.distractors for instance in self.task.instances)
            self._lengths[key] = np.array([len(tokenizer.encode(text, literal=True)) if text else 0 for text in texts])
        return float(self._lengths[key].mean())

    @property
    def grader_identity(self) -> str | None:
        """What decides the verdicts beside the built-in rules: a judge, or the source of a user's grader."""
        return self.judge.identity if self.judge else self.grader_version.partition("+")[2] or None

    def rubric(
        self, instance: Instance, format: Any, fields: tuple[str, ...] = (), state: tuple[str, ...] = ()
    ) -> grading.Rubric:
        task = self.task
        # A judge's reference is long, and already in the `gold` column.
        accepted = (instance.gold, *instance.accepted)
        accepted = (digest(*accepted, *task.standard.key()),) if self.judge else accepted
        accepted = accepted if task.has_gold else ()
        version = self.judge.identity if self.judge else self.grader_version
        return grading.Rubric(
            grader=task.grader,
            accepted=accepted,
            options=instance.options,
            format=format,
            metric=task.metric,
            pass_at=task.pass_at,
            version=version,
            fields=fields,
            state=state,
            proof=instance.proof,
            spans=instance.spans,
            scoring=task.borrowed.scoring if task.borrowed else "",
            doc=instance.doc,
        )

    def demos(self, count: int, demo_seed: int) -> Sequence[Instance]:
        if not count:
            return ()
        if self.task.borrowed:
            raise InputError(f"lm-eval draws the examples of {self.task.name}; set its `num_fewshot`, and `demos: 0`")
        if self.task.pool is None:
            raise InputError(f"{self.task.name} has no demonstrations of its own; name a file of them with `pool`")
        if demo_seed not in self._draws:
            self._draws[demo_seed] = demos.draw(self._pool, demo_seed)
        if count > len(self._pool):
            raise InputError(f"{count} demonstrations are asked for, and {self.task.name} has {len(self._pool)}")
        return self._draws[demo_seed][:count]

    @cached_property
    def _pool(self) -> Sequence[Instance]:
        pool = self.task.pool() if self.task.pool else ()
        if chats := [demo for demo in pool if any(turn.role != "system" for turn in demo.history)]:
            raise InputError(f"a demonstration is one question, and {chats[0].id} of the pool is a longer chat")
        return pool

    def _history_lengths(self, chat_format: ChatFormat) -> np.ndarray:
        """Rendering each chat also finds those that the model's template refuses."""
        lengths: dict[History, int] = {(): len(chat_format.prompt("?"))}
        for instance in self.task.instances:
            if instance.history not in lengths:
                try:
                    lengths[instance.history] = len(chat_format.prompt("?", instance.history))
                except InputError as error:
                    raise InputError(f"instance {instance.id} of {self.task.name}: {error}", *self.place) from None
        return np.array([lengths[instance.history] for instance in self.task.instances]) - lengths[()]


def job_settings(entry: Mapping[str, Any]) -> TaskEntry:
    """Check the keys of a task's entry that are for the job, and not for the task."""
    return check(TaskEntry, {key: value for key, value in entry.items() if key in TaskEntry.model_fields})


def task_entry(given: Mapping[str, Any], limit: int | None) -> dict[str, Any]:
    """Give the keys of an entry that are for the task, within the command's limit."""
    entry = {key: value for key, value in given.items() if key not in TaskEntry.model_fields}
    if limit is not None:
        entry["limit"] = min(limit, entry["limit"]) if type(entry.get("limit")) is int else limit
    return entry


def read_datasets(section: Section[TaskEntry], folder: Path, data_dir: Path | None, limit: int | None) -> list[Dataset]:
    datasets: dict[str, Dataset] = {}
    for place, given in section.entries():
        with at(*place):
            settings = job_settings(given)
            for task in load_tasks(task_entry(given, limit), folder=folder, data_dir=data_dir):
                if task.name in datasets:
                    raise InputError(f"two tasks are called {task.name!r}")
                if "judge" in given and task.grader != "judge":
                    raise InputError(f"{task.name} has its own grader, and takes no judge", "judge")
                version = grader_version(task.grader, folder) + (f"+{task.borrowed.version}" if task.borrowed else "")
                datasets[task.name] = Dataset(
                    task=task, identity=task.name, place=place, grader_version=version, settings=settings
                )
    return list(datasets.values())


def grader_version(grader: str, folder: Path) -> str:
    if not plugins.is_plugin(grader):
        return str(grading.VERSION)
    with at("grader"):
        plugins.load(grader, folder)
    return f"{grading.VERSION}+{digest(plugins.source_text(grader, folder))}"

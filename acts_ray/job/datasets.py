"""Resolves the `tasks` section, and gives each instance the form in which it is sent and graded."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from acts_ray import grading, plugins
from acts_ray.decoding.tokenizer import Tokenizer
from acts_ray.errors import InputError, at
from acts_ray.hashing import digest
from acts_ray.job.schema import MOST_DEMOS, PHASEPILOT_KEYS, PromptEntry, entries
from acts_ray.job.work import Case
from acts_ray.judging.judge import Judge
from acts_ray.prompts import demos
from acts_ray.prompts.phasepilot import PhasePilot
from acts_ray.prompts.styles import Prose, Style
from acts_ray.settings import Settings, check
from acts_ray.tasks import load_tasks
from acts_ray.tasks.task import Instance, Task


class _Demos(Settings):
    demos: Annotated[int, Field(ge=0, le=MOST_DEMOS)] | None


@dataclass(eq=False)
class Dataset:
    task: Task
    place: tuple[str | int, ...]
    grader_version: str
    judge_entry: Any = None
    own_demos: int | None = None  # in place of the prompts' counts
    judge: Judge | None = None
    _styles: dict[tuple[str, ...], Style] = field(default_factory=dict)
    _cases: dict[int, list[Case]] = field(default_factory=dict)
    _lengths: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    _draws: dict[int, list[Instance]] = field(default_factory=dict)

    @cached_property
    def hashes(self) -> list[str]:
        """Of what the model reads. A corrected gold answer needs a new verdict, not a new generation."""
        return [digest(instance.id, instance.question, *instance.layout) for instance in self.task.instances]

    def style(self, prompt: PromptEntry) -> Style:
        """One object for each, so that what is made from it can be kept by its id."""
        task, settings = self.task, {key: getattr(prompt, key) for key in PHASEPILOT_KEYS}
        if prompt.style == "phasepilot" and self.judge:
            raise InputError(f"the phasepilot style needs short answers, and {task.name} is judged")
        style = PhasePilot(task, **settings) if prompt.style == "phasepilot" else Prose(prompt.style, task)
        return self._styles.setdefault((prompt.style, *settings.values()), style)

    def cases(self, style: Style) -> list[Case]:
        if id(style) not in self._cases:
            asked = style.format, style.fields, style.state
            self._cases[id(style)] = [
                Case(
                    instance.id,
                    instance_hash,
                    style.query(instance),
                    instance.gold,
                    self.rubric(instance, *asked).to_json(),
                    json.dumps(instance.meta, ensure_ascii=False),
                )
                for instance, instance_hash in zip(self.task.instances, self.hashes, strict=True)
            ]
        return self._cases[id(style)]

    def query_lengths(self, style: Style, tokenizer: Tokenizer) -> np.ndarray:
        """In tokens, each as it is split after a prefix."""
        if (key := (id(style), id(tokenizer))) not in self._lengths:
            seam = style.prefix(())[-8:]
            lengths = (len(tokenizer.encode(seam + case.query, literal=True)) for case in self.cases(style))
            self._lengths[key] = np.fromiter(lengths, np.int64)
        return self._lengths[key]

    def distractor_tokens(self, tokenizer: Tokenizer) -> float:
        """The mean over its instances."""
        if (key := (0, id(tokenizer))) not in self._lengths:
            texts = (instance.distractors for instance in self.task.instances)
            self._lengths[key] = np.array([len(tokenizer.encode(text, literal=True)) if text else 0 for text in texts])
        return float(self._lengths[key].mean())

    def rubric(
        self, instance: Instance, format: Any, fields: tuple[str, ...] = (), state: tuple[str, ...] = ()
    ) -> grading.Rubric:
        task = self.task
        # A judge's reference is long, and already in the `gold` column.
        accepted = (digest(instance.gold),) if self.judge else (instance.gold, *instance.accepted)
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
        )

    def demos(self, count: int, demo_seed: int) -> Sequence[Instance]:
        if not count:
            return ()
        if self.task.pool is None:
            raise InputError(f"{self.task.name} has no demonstrations of its own; name a file of them with `pool`")
        if demo_seed not in self._draws:
            self._draws[demo_seed] = demos.draw(self._pool, demo_seed)
        if count > len(self._pool):
            raise InputError(f"{count} demonstrations are asked for, and {self.task.name} has {len(self._pool)}")
        return self._draws[demo_seed][:count]

    @cached_property
    def _pool(self) -> Sequence[Instance]:
        return self.task.pool() if self.task.pool else ()


def read_datasets(section: Any, folder: Path, data_dir: Path | None, limit: int | None) -> list[Dataset]:
    datasets: dict[str, Dataset] = {}
    for place, given in entries("tasks", section, "name"):
        with at(*place):
            entry = {key: value for key, value in given.items() if key not in ("judge", "demos")}
            count = check(_Demos, {"demos": given.get("demos")}).demos
            if limit is not None:
                entry["limit"] = min(limit, entry["limit"]) if type(entry.get("limit")) is int else limit
            for task in load_tasks(entry, folder=folder, data_dir=data_dir):
                if task.name in datasets:
                    raise InputError(f"two tasks are called {task.name!r}")
                if "judge" in given and task.grader != "judge":
                    raise InputError(f"{task.name} has its own grader, and takes no judge", "judge")
                version = str(grading.VERSION)
                if plugins.is_plugin(task.grader):
                    with at("grader"):
                        plugins.load(task.grader, folder)
                    version += "+" + digest(plugins.source_text(task.grader, folder))
                datasets[task.name] = Dataset(task, place, version, given.get("judge"), count)
    return list(datasets.values())

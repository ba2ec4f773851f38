"""Keeps a model loaded between calls."""

import gc
import threading
from dataclasses import replace
from pathlib import Path

from acts_ray.decoding.runner import Runner
from acts_ray.engines.registry import load_engine
from acts_ray.job import models
from acts_ray.job.schema import ModelEntry
from acts_ray.support.errors import at


class ModelCache:
    """The model of the latest call."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._source: tuple[ModelEntry, Path] | None = None
        self._model: models.Model | None = None
        self._runner: Runner | None = None
        self._has_penalty = False

    def resolve(self, entry: ModelEntry) -> models.Model:
        if self._model and self._source == (entry, Path.cwd()):
            return self._model
        with at("models"):
            return models.resolve(entry, (), Path.cwd())

    def runner(self, entry: ModelEntry, model: models.Model, needed: int, *, presence_penalty: bool) -> Runner:
        is_loaded = self._model is model and (self._has_penalty or not presence_penalty)
        if not self._runner or not is_loaded or self._runner.context < min(needed, model.spec.context):
            self.release()
            # With room to spare, so that a later call with longer prompts finds it large enough.
            context = min(model.spec.context, entry.context or 2 ** (needed + 2048).bit_length())
            engine = load_engine(
                replace(model.spec, context=context, presence_penalty=presence_penalty), model.chat_format
            )
            self._has_penalty = presence_penalty
            self._source, self._model = (entry, Path.cwd()), model
            self._runner = Runner(engine, model.chat_format, context)
        return self._runner

    def release(self) -> None:
        if self._runner:
            self._runner.close()
            self._runner = None
            gc.collect()  # two models may not fit at once

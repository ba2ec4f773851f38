"""One task's log in neither harness's terms, and its rows."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import polars as pl

from acts_analysis.io.locations import Location
from acts_analysis.io.metrics import of_harness
from acts_analysis.support.errors import FileError

_SECRET = re.compile(r"api_?key|secret|password|auth|(^|_)token$", re.I)
_SCHEMA = pl.Schema(
    dict.fromkeys(["task", "suite", "metric", "instance_id", "instance_hash", "meta", "error"], pl.String)
    | {"seed": pl.Int64, "score": pl.Float64, "total_tokens": pl.Int64, "truncated": pl.Boolean}
)


class NoScores(FileError):
    """A log is whole, and holds nothing that can be read as a score."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    id: str
    hash: str | None = None
    seed: int = 0
    filter: str = ""
    scores: Mapping[str, object] = field(default_factory=dict)  # by metric; empty if it has no verdict
    tokens: int | None = None
    truncated: bool | None = None
    error: str | None = None
    meta: str | None = None


@dataclass(frozen=True, kw_only=True)
class Log:
    file: Location
    written: str  # a time, as text that sorts
    model: str
    task: str
    suite: str | None = None
    demos: int = 0
    settings: Mapping[str, Any]  # those that the command changed
    most_tokens: int | None = None
    other_metrics: Collection[str] = ()  # those that the log says are no mean of gains
    samples: Sequence[Sample]

    @property
    def label(self) -> str:
        shown = {key: value for key, value in sorted(self.settings.items()) if not _SECRET.search(key)}
        return " ".join(["baseline", *(f"{key}={_text(value)}" for key, value in shown.items())])

    def rows(self) -> pl.DataFrame:
        """Each filter and each metric is a task, under the name that a run of ours gives it."""
        filters, rows = dict.fromkeys(sample.filter for sample in self.samples), []
        for name in filters:
            samples = [sample for sample in self.samples if sample.filter == name]
            metrics = self._metrics(samples)
            for metric in metrics:
                ending = f"/{name}" * (len(filters) > 1) + f"/{metric}" * (len(metrics) > 1)
                has_fractions = any(sample.scores.get(metric) not in (None, 0, 1) for sample in samples)
                kind = of_harness(metric) if has_fractions else "accuracy"
                cell = self.task + ending, self.suite and self.suite + ending, kind
                rows += [(*cell, *_own_columns(sample, metric)) for sample in samples]
        if not rows:
            raise NoScores(f"{self.file}: {self.task} has no metric that is a mean of scores from 0 to 1")
        return pl.DataFrame(rows, _SCHEMA, orient="row").with_columns(
            correct=pl.col("score") >= 1,
            model=pl.lit(self.model),
            label=pl.lit(self.label),
            demos=pl.lit(self.demos),
            answer_budget=pl.lit(self.most_tokens, pl.Int64),
        )

    def _metrics(self, samples: Sequence[Sample]) -> list[str]:
        values: dict[str, list[object]] = {}
        for name, value in (pair for sample in samples for pair in sample.scores.items()):
            values.setdefault(name, []).append(value)
        return [name for name, own in values.items() if name not in self.other_metrics and all(map(_is_score, own))]


def _own_columns(sample: Sample, metric: str) -> tuple[object, ...]:
    given: Any = sample.scores.get(metric)
    score = None if given is None or isnan(given) or sample.error else float(given)
    return sample.id, sample.hash, sample.meta, sample.error, sample.seed, score, sample.tokens, sample.truncated


def _is_score(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and (isnan(value) or 0 <= value <= 1))


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)

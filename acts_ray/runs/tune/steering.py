"""Feeds a run's samples to its referees, and tells the scheduler what they still want."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from time import monotonic

import polars as pl
import pyarrow as pa

from acts_analysis.decide.certificate import cheaper_ones, saving
from acts_analysis.decide.notes import points
from acts_analysis.decide.referee import Event, Referee, Rules, Sample
from acts_analysis.io import prices
from acts_analysis.io.manifest import KEYS, Manifest
from acts_analysis.io.tuning import Contest
from acts_ray.formats.trials import as_reply
from acts_ray.grading import WITH_SPELLINGS
from acts_ray.grading.sorting import Sorter, Text
from acts_ray.job.groups import Group
from acts_ray.runs.tune.field import Field
from acts_ray.support.progress import note

COLUMNS = [
    *KEYS,
    *("correct", "answer", "error", "grade_error", "metric"),
    *("total_tokens", "prompt_tokens", "calls", "steps", *prices.COUNTS),
]
_COSTS = {
    "tokens": pl.col("total_tokens"),
    "tokens_with_prompt": pl.col("total_tokens") + pl.col("prompt_tokens"),
    **{name: pl.col(name) for name in ("calls", "steps", "price")},
}
_FATES = {
    None: "certified",
    "dearer": "dropped, as it costs more than the baseline or a certified policy",
    "loses": "dropped, as it loses more than the tolerance",
    "out of reach": "dropped, as too few instances are left to certify it",
}
_SHOW_S = 20.0  # between lines on how a race stands


class Steering:
    def __init__(
        self, fields: Sequence[Field], contests: Sequence[Contest], manifest: Manifest, sorter: Sorter
    ) -> None:
        self._manifest, self._sorter, self._shown = manifest, sorter, monotonic()
        self._referees = {
            each: Referee(contest, self._rules(each)) for each, contest in zip(fields, contests, strict=True)
        }
        self._fields = {config: each for each in fields for config in each.configs}
        self._all = frozenset(self._fields)
        self.dropped: frozenset[str] = frozenset()  # the configurations of which no more is wanted

    def is_over(self, field: Field) -> bool:
        return self._referees[field].is_over

    def results(self) -> list[Contest]:
        return [referee.result() for referee in self._referees.values()]

    def wanted(self, fields: Sequence[Field]) -> Iterator[tuple[Group, int, set[str]]]:
        """Give each instance in its turn, with the configurations that are wanted by then. Tasks take turns."""
        place = 0
        while going := [each for each in fields if not self.is_over(each) and place < len(self._order(each))]:
            for field in going:
                configs = self._referees[field].needed(place)
                for instance in self._order(field)[place] if configs else ():
                    yield from ((group, field.indices[instance], configs) for group in field.groups)
            place += 1

    def take(self, samples: pa.Table, *, quietly: bool = False) -> None:
        rows = self._manifest.current(pl.DataFrame(samples.select(COLUMNS)), with_price=self._manifest.is_priced)
        # With gold answers a grader's fault leaves no verdict. Without them it leaves only its message.
        has_result = pl.col("correct").is_not_null() | pl.col("grade_error").is_null()
        if_scored = pl.when(pl.col("error").is_null() & has_result)
        # A development sweep's rows have the same model and task, and are in no race.
        for _, own in rows.filter(pl.col("config_id").is_in(self._all)).group_by("model", "task"):
            field = self._fields[own["config_id"][0]]
            cost = if_scored.then(_COSTS[field.cost])
            table = own.select("config_id", "instance_hash", "ordering", "seed", "correct", "answer", cost=cost)
            for event in self._referees[field].add(map(Sample._make, table.iter_rows())):
                if not quietly:
                    self._announce(field, event)
        self.dropped = self._all.difference(*(referee.needed() for referee in self._referees.values()))
        if not quietly and monotonic() - self._shown >= _SHOW_S:
            self._shown = monotonic()
            self._show()

    def _order(self, field: Field) -> list[list[str]]:
        return self._referees[field].contest.order

    def _rules(self, field: Field) -> Rules:
        rubric = field.groups[0].cases[0].rubric
        has_spellings = field.dataset.task.grader in WITH_SPELLINGS
        return Rules(
            expected=field.expected,
            present=field.configs,
            has_labels=field.has_labels,
            chance=field.chance,
            exhaustive=field.settings.exhaustive,
            is_same=lru_cache(4096)(partial(self._is_same, rubric)) if has_spellings else str.__eq__,
            unshared={config for config in field.candidates if not field.shares_traces(config)},
        )

    def _is_same(self, rubric: str, one: str, other: str) -> bool:
        return list(self._sorter.submit(rubric, [Text(as_reply(one)), Text(as_reply(other))]).result()) == [0, 0]

    def _announce(self, field: Field, event: Event) -> None:
        if event.fate in _FATES:
            note(
                f"{self._title(field)}after {event.n:,}: {field.configs[event.config][1].label} is {_FATES[event.fate]}"
            )

    def _show(self) -> None:
        for field, referee in self._referees.items():
            running = [each for each in cheaper_ones(referee.result()) if each.fate == "running"]
            if running and not referee.is_over:
                nearest = min(running, key=lambda each: each.loss_bound)
                note(
                    f"{self._title(field)}after {nearest.n:,}: {len(running):,} cheaper in the race; "
                    f"{field.configs[nearest.config_id][1].label} saves {saving(nearest):.0%}, and loses at most "
                    f"{points(nearest.loss_bound, up=True)}"
                )

    def _title(self, field: Field) -> str:
        return f"{field.model.name} on {field.dataset.task.name}, " if len(self._referees) > 1 else ""

"""Takes one contest's samples as they finish, in any order, and judges the longest finished prefix of its order."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np

from acts_analysis.decide.race import Race
from acts_analysis.io.tuning import Contest, Fate, Round, Standing
from acts_analysis.stats import betting
from acts_analysis.stats.intervals import wilson

MOST_FAILED = 0.05  # of the instances, for the baseline


class Sample(NamedTuple):
    config: str
    instance: str  # its hash
    ordering: int
    seed: int
    correct: bool | None
    answer: str | None
    cost: float | None  # None if it failed, or its grader did


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What a referee must know besides the contest's record."""

    expected: Callable[[str, str], int]  # the samples of a configuration on an instance
    present: Collection[str]  # the configurations that the job still has
    has_labels: bool
    chance: float = 0.0  # the accuracy of guessing
    exhaustive: bool = False
    is_same: Callable[[str, str], bool] = str.__eq__  # of two answers
    unshared: Collection[str] = ()  # the candidates that read other traces than the baseline's


@dataclass
class _Baseline:
    """What it did at each place that was judged."""

    values: dict[int, float] = field(default_factory=dict)
    answered: dict[int, float] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)


class Event(NamedTuple):
    config: str
    n: int
    fate: Fate | None  # None: it is certified


class Referee:
    def __init__(self, contest: Contest, rules: Rules) -> None:
        self.contest, self._rules, self._baseline = contest, rules, _Baseline()
        self._places = {instance: place for place, own in enumerate(contest.order) for instance in own}
        self._samples: dict[int, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        self._values: dict[str, float] = defaultdict(float)  # each candidate's sum
        self._races = [(each, self._race(each, number)) for number, each in enumerate(contest.rounds)]

    @property
    def is_over(self) -> bool:
        return all(race.is_over for _, race in self._races)

    def needed(self, place: int | None = None) -> set[str]:
        """Give the configurations that are still wanted at this place of the order, or at any."""
        live = {
            each.configs[index]
            for each, race in self._races
            if place is None or place >= each.start + race.seen
            for index in np.flatnonzero(race.live).tolist()
        }
        return live and live | {self.contest.baseline}

    def add(self, samples: Iterable[Sample]) -> list[Event]:
        for sample in samples:
            if (place := self._places.get(sample.instance)) is not None:
                self._samples[place][sample.config].append(sample)
        events = [event for each, race in self._races for event in self._advance(each, race)]
        passed = min(
            (each.start + race.seen for each, race in self._races if not race.is_over), default=len(self._places)
        )
        for place in [place for place in self._samples if place < passed]:
            del self._samples[place]
        return events

    def result(self) -> Contest:
        """Give the contest's record, with the standings as they are."""
        standings = [
            self._standing(each, race, index)
            for each, race in self._races
            for index, config in enumerate(each.configs)
            if config in self._rules.present
        ]
        values = list(self._baseline.values.values())
        outcome = {"standings": standings, "baseline_value": fmean(values) if values else None}
        return self.contest.model_copy(update=outcome | {"void": self._void(), "is_finished": self.is_over})

    def _race(self, joined: Round, number: int) -> Race:
        race = Race(
            len(joined.configs),
            bar=betting.bar_for(len(joined.configs), number),
            length=len(self.contest.order) - joined.start,
            max_loss=self.contest.max_loss,
            best=1.0 if self._rules.has_labels else 0.0,
            exhaustive=self._rules.exhaustive,
        )
        for index, config in enumerate(joined.configs):
            if config not in self._rules.present:
                race.withdraw(index)
        return race

    def _advance(self, joined: Round, race: Race) -> Iterator[Event]:
        while not race.is_over:
            place, live = joined.start + race.seen, np.flatnonzero(race.live).tolist()
            found, instances = self._samples[place], self.contest.order[place]
            configs = [self.contest.baseline, *(joined.configs[index] for index in live)]
            counts = [[self._rules.expected(config, each) for each in instances] for config in configs]
            if any(len(found[config]) < sum(own) for config, own in zip(configs, counts, strict=True)):
                return
            theirs = found[self.contest.baseline]
            if not all(counts[0]) or any(sample.cost is None for sample in theirs):
                self._baseline.failed.add(place)
                race.leave_out()
                continue
            score = self._by_labels if self._rules.has_labels else self._by_agreement(theirs)
            value, spent = (
                fmean(map(score, theirs)) if self._rules.has_labels else 1.0,
                fmean(each.cost or 0 for each in theirs),
            )
            self._baseline.values[place] = value
            self._baseline.answered[place] = fmean(each.answer is not None or bool(each.correct) for each in theirs)
            differences, costs = np.zeros((2, len(joined.configs)))
            for index, config, own in zip(live, configs[1:], counts[1:], strict=True):
                # A sample that failed, or a prompt that did not fit, is wrong, and saves nothing.
                samples = found[config] if all(own) else []
                mean = fmean(map(score, samples)) if samples else 0.0
                differences[index], self._values[config] = mean - value, self._values[config] + mean
                costs[index] = (
                    fmean(spent if each.cost is None else each.cost for each in samples) if samples else spent
                )
            for index, fate in race.judge(differences, costs, spent):
                yield Event(joined.configs[index], int(race.judged[index]), fate)

    @staticmethod
    def _by_labels(sample: Sample) -> float:
        return float(bool(sample.correct))

    def _by_agreement(self, theirs: Sequence[Sample]) -> Callable[[Sample], float]:
        """A baseline with fewer seeds or orderings lends its own in turn. Two missing answers differ."""
        reference = {(each.instance, each.ordering, each.seed): each.answer for each in theirs}
        orderings, seeds = (max(getattr(each, name) for each in theirs) + 1 for name in ("ordering", "seed"))

        def agrees(sample: Sample) -> float:
            other = reference.get((sample.instance, sample.ordering % orderings, sample.seed % seeds))
            if sample.answer is None or other is None or sample.cost is None:
                return 0.0
            return float(sample.answer == other or self._rules.is_same(sample.answer, other))

        return agrees

    def _standing(self, joined: Round, race: Race, index: int) -> Standing:
        config, n = joined.configs[index], int(race.judged[index])
        return Standing(
            config_id=config,
            start=joined.start,
            end=joined.start + int(race.ends[index]),
            n=n,
            value=self._values[config] / n if n else None,
            delta=float(race.differences(index).mean()) if n else None,
            spent=race.spent[index] / n if n else None,
            baseline_spent=race.baseline_spent[index] / n if n else None,
            loss_bound=race.loss_bound(index),
            fate=race.fates[index],
            shares_traces=config not in self._rules.unshared,
        )

    def _void(self) -> str | None:
        """A loss against a baseline that does not work says nothing of a policy."""
        values, failed = list(self._baseline.values.values()), len(self._baseline.failed)
        if failed > MOST_FAILED * (failed + len(values)):
            return f"the baseline failed on {failed:,} of {failed + len(values):,} instances, over {MOST_FAILED:.0%}"
        if not values:
            return None
        if (answered := fmean(self._baseline.answered.values())) < 0.5:
            return f"the baseline gives an answer on only {answered:.0%} of the instances"
        accuracy, chance = fmean(values), self._rules.chance
        if self._rules.has_labels and (wilson(accuracy, len(values)).low or 0) <= chance + 1e-9:
            return f"the baseline's accuracy of {accuracy:.1%} is no better than chance"
        if self._rules.has_labels and accuracy <= self.contest.max_loss:
            return f"the baseline's accuracy of {accuracy:.1%} is itself within the tolerance"
        return None

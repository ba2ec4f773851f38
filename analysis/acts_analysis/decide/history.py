"""The trend over a folder of nights: each night's state, its means, and its change against the reference."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from acts_analysis.decide.night_lines import follow_models
from acts_analysis.decide.night_summary import Mean, Summary, summarize_night
from acts_analysis.decide.nights import (
    REFERENCE,
    Night,
    StoredCheck,
    for_each_night,
    no_nights,
    read_verdict,
    reference,
    reference_number,
)
from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, MANIFEST, VERDICT
from acts_analysis.io.locations import Location, locate
from acts_analysis.io.manifest_file import read_manifest_file
from acts_analysis.support.errors import AnalysisError

State = Literal["passed", "regressed", "untested", "unjudged", "unfinished", "failed", "damaged"]
Row = dict[str, Any]

WITHOUT_FIGURES = ("unfinished", "failed", "damaged")
_FIGURES = ("metric", "n", "without_verdict", "accuracy", "ci_low", "ci_high", "tokens")
# By the name that each has in a test of the gate.
_CHANGE = {"delta": "change", "ci_low": "change_low", "ci_high": "change_high"}
_CHANGE |= {"p_holm": "p_holm", "verdict": "verdict", "token_change": "token_change"}


@dataclass(frozen=True, kw_only=True)
class History:
    out: str
    job: str | None  # the latest night's
    reference: str | None  # the night that the next is tested against
    reference_is_gone: bool
    nights: list[Row]  # from the earliest; each has `models`, and each of those `tasks` and `configurations`


@dataclass(kw_only=True)
class _Read:
    """This holds as much of a night as could be read."""

    night: Night
    job: str | None = None
    models: dict[str, Row] = field(default_factory=dict)
    gpu_hours: float | None = None
    pruned: bool = False
    summary: Summary | None = None
    damage: list[str] = field(default_factory=list)

    @property
    def checks(self) -> list[StoredCheck]:
        return self.night.verdict.checks if self.night.verdict else []


def read_history(out: str | Location) -> History:
    """Read every night, and write nothing. One that cannot be read is listed as damaged."""
    if not (nights := for_each_night(out, _read)):
        raise no_nights(out)
    olds = [[_find(check, nights[:index]) for check in each.checks] for index, each in enumerate(nights)]
    lines = follow_models([list(each.models) for each in nights], [[i for i in own if i is not None] for own in olds])
    judged = [each.night for each in nights]
    anchor, bases, rows = reference(judged), _Bases(), []
    for each, own_olds, own_lines in zip(nights, olds, lines, strict=True):
        verdict, (state, reasons) = each.night.verdict, _state(each)
        check = next((check for check in each.checks[:1] if check.role.startswith(REFERENCE)), None)
        against = check and (locate(check.old).name if own_olds[0] is None else judged[own_olds[0]].name)
        summary = None if state in WITHOUT_FIGURES else each.summary
        # In a night with too many failures, a drop proves nothing.
        tests = [*check.pooled, *check.comparisons] if check and verdict and not verdict.faults else []
        rows.append(
            {
                "night": each.night.name,
                "state": state,
                "outcome": verdict and verdict.outcome,
                "accepted": bool(verdict and verdict.accepted),
                "is_reference": each.night is anchor,
                "was_reference": bool(verdict and verdict.is_reference) and each.night is not anchor,
                "against": against,
                "reasons": reasons,
                "pruned": each.pruned,
                "gpu_hours": each.gpu_hours,
                "models": list(_models(each.models, own_lines, summary, tests, bases)),
            }
        )
    return History(
        out=str(locate(out)),
        job=next((each.job for each in reversed(nights) if each.job), None),
        reference=anchor.name if anchor else None,
        reference_is_gone=anchor is None and reference_number(judged) > 0,
        nights=rows,
    )


def _read(path: Location) -> _Read:
    found = _Read(night=Night(path, None))
    try:
        found.night.verdict = read_verdict(path)
    except AnalysisError as error:
        found.damage.append(str(error))
    try:
        if not found.night.verdict:
            with using(path):
                if not any((path / name).is_file() for name in (MANIFEST, CHECKSUMS, VERDICT)):
                    return found
        manifest = read_manifest_file(path)
        evaluated = {config["model"] for config in manifest["configs"] if config["current"]}
        found.models = {
            model["name"]: {key: model[key] for key in ("id", "revision", "simulated")}
            for model in manifest["models"]
            if model["name"] in evaluated
        }
        found.job, found.pruned = manifest["name"], "pruned" in manifest
        if (usage := manifest.get("usage")) and not usage["partial"]:
            found.gpu_hours = usage["gpu_hours"]
        found.summary = summarize_night(path, manifest)
    except AnalysisError as error:
        found.damage.append(str(error))
    return found


def _find(check: StoredCheck, earlier: Sequence[_Read]) -> int | None:
    """Give the place of the night that a check was made against, which may have been renamed or deleted since."""
    name = locate(check.old).name
    for index in reversed(range(len(earlier))):
        night = earlier[index].night
        if (night.verdict and night.verdict.id == check.old_id) if check.old_id else night.name == name:
            return index
    return None


def _state(found: _Read) -> tuple[State, list[str]]:
    verdict, summary = found.night.verdict, found.summary
    if found.damage:
        return "damaged", found.damage
    if summary is None:
        return "unfinished", ["its run has stored nothing"]
    waiting = summary.samples_missing + (0 if verdict else summary.samples_ungraded)
    if waiting and not (verdict and verdict.accepted and not summary.mostly_failed):
        return "unfinished", [f"{waiting:,} of {summary.samples_planned:,} samples are not done"]
    if summary.mostly_failed:
        lacking = f"{summary.samples_without_verdict:,} of {summary.samples_planned:,} samples have no verdict"
        return "failed", [lacking if summary.models else "it has no test sample"]
    if verdict is None:
        return "unjudged", ["the gate has not judged it"]
    findings = (text for check in verdict.checks for text in (*check.regressions, *check.gaps))
    return verdict.outcome, verdict.faults or list(dict.fromkeys(findings))


class _Bases:
    """Numbers what each series of means is taken over, from 1. Only means of one number can be compared."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str | None, ...], dict[str, int]] = defaultdict(dict)

    def number(self, line: str, mean: Mean) -> int | None:
        known = self._numbers[line, mean.task, mean.series]
        return None if mean.accuracy is None else known.setdefault(mean.basis, len(known) + 1)


def _models(
    models: Mapping[str, Row], lines: Mapping[str, str], summary: Summary | None, tests: Sequence[Row], bases: _Bases
) -> Iterator[Row]:
    # A model's first test is its pooled one, or else its only one.
    of_model = {test.get("model"): test for test in reversed(tests)}
    of_cell = {tuple(map(test.get, ("model", "task", "label", "demos"))): test for test in tests}

    def figures(mean: Mean, *names: str) -> Row:
        return {key: getattr(mean, key) for key in (*names, *_FIGURES)} | {
            "basis": bases.number(lines[mean.model], mean)
        }

    def change(mean: Mean | None, test: Row | None) -> Row:
        shown = test if test and mean and mean.accuracy is not None else {}
        return {name: shown.get(key) for key, name in _CHANGE.items()}

    for name, described in models.items():
        totals, tasks, cells = (
            [mean for mean in getattr(summary, level, ()) if mean.model == name]
            for level in ("models", "tasks", "configurations")
        )
        total = totals[0] if totals else None
        yield {
            "model": name,
            **described,
            "line": lines[name],
            **(figures(total) if total else dict.fromkeys([*_FIGURES, "basis"])),
            **change(total, of_model.get(name)),
            "tasks": [figures(mean, "task") for mean in tasks],
            "configurations": [
                figures(mean, "task", "label", "demos", "series")
                | change(mean, of_cell.get((name, mean.task, mean.label, mean.demos)))
                for mean in cells
            ],
        }

"""Grades a file of responses from anywhere."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from acts_analysis.io.files.damage import lost_backslash, spreadsheet_damage
from acts_analysis.io.files.decimals import numbers_with_points, refuse_decimal_commas
from acts_analysis.io.files.json_values import Number, typed
from acts_analysis.io.files.literals import QUOTED_LIST
from acts_analysis.io.files.reader import read_records
from acts_analysis.io.files.record import Record
from acts_analysis.io.files.table_file import TableFile
from acts_ray.grading.process import BATCH, GradingProcess
from acts_ray.grading.records import GRADERS, Rubric, Submission
from acts_ray.support.errors import as_input_errors, unknown

REQUIRED = ("id", "grader", "response", "gold")


class _Case(NamedTuple):
    id: Any
    submission: Submission
    damage: str | None  # why no verdict on it can be trusted


def grade_file(path: str | Path) -> Iterator[dict[str, Any]]:
    """A verdict for each row, in order. The whole file is checked before any row is graded."""
    with as_input_errors():
        records = list(read_records(TableFile(path=Path(path), expected=REQUIRED), Record))
        golds = _with_points(records, list(map(_golds, records)))
        return _verdicts(list(map(_case, records, golds)))


def _verdicts(rows: list[_Case]) -> Iterator[dict[str, Any]]:
    with GradingProcess() as process:
        for start in range(0, len(rows), BATCH):
            ids, submissions, damages = zip(*rows[start : start + BATCH], strict=True)
            for row_id, damage, verdict in zip(ids, damages, process.grade(submissions), strict=True):
                if damage:
                    verdict = replace(verdict, correct=None, correct_strict=None, score=None, error=damage)
                yield {
                    "id": row_id,
                    "answer": verdict.answers[0],
                    "correct": verdict.correct,
                    "correct_strict": verdict.correct_strict,
                    "score": verdict.score,
                    **({"error": verdict.error} if verdict.error else {}),
                }


def _case(record: Record, golds: Sequence[str]) -> _Case:
    grader, response = _grader(record), record.get("response")
    if not isinstance(response, str):
        raise record.fault(f"'response' should be a string, got {response!r:.80}")
    rubric = Rubric(
        grader=grader,
        accepted=tuple(golds),
        options=_options(record, grader),
        metric="f1" if grader == "span" else "accuracy",
    )
    damage = next(filter(None, map(lost_backslash, golds)), None)
    if "\x08oxed" in response:  # of a reply's commands, only a lost box surely changes its verdict
        damage = lost_backslash("\x08oxed")
    submission = Submission(rubric=rubric.to_json(), texts=[str(response)])
    return _Case(id=typed(record.get("id")), submission=submission, damage=damage)


def _grader(record: Record) -> str:
    grader = str(record.get("grader")).strip().lower()
    if grader not in GRADERS:  # never `module:function`: a data file must not make us import code
        raise record.fault(unknown("grader", grader[:80], GRADERS))
    return grader


def _golds(record: Record) -> list[str]:
    if missing := [key for key in REQUIRED if not record.has(key)]:
        present = ", ".join(f"{name!r:.60}" for name, _ in record.fields[:30])
        raise record.fault(f"missing {', '.join(map(repr, missing))}; the row has {present}")
    gold, grader = record.get("gold"), _grader(record)
    if record.origin.flat:
        if cause := spreadsheet_damage(gold, numeric=grader in ("number", "math")):
            raise record.fault(f"in 'gold', {cause}")
        if grader != "exact" and (QUOTED_LIST.fullmatch(gold) or (grader == "number" and gold.startswith("["))):
            gold = record.literal(gold, "gold")
    return [_text(record, each, "gold") for each in (gold if isinstance(gold, list) and gold else [gold])]


def _with_points(records: Sequence[Record], golds: list[list[str]]) -> list[list[str]]:
    """A spreadsheet writes numbers in its country's way. JSON has them as they were meant."""
    if not records[0].origin.flat:
        return golds
    rows = [(record, _grader(record), own) for record, own in zip(records, golds, strict=True)]
    refuse_decimal_commas([(record, gold) for record, grader, own in rows if grader == "math" for gold in own])
    given = [(record, gold) for record, grader, own in rows if grader == "number" for gold in own]
    numbers = iter(numbers_with_points(given))
    return [[next(numbers) for _ in own] if grader == "number" else own for _, grader, own in rows]


def _text(record: Record, value: Any, key: str) -> str:
    if isinstance(value, Number) and "e" in value.lower() and math.isfinite(float(value)):
        return format(Decimal(repr(float(value))), "f")
    if not isinstance(value, str | int | float | Decimal) or not str(value).strip():
        raise record.fault(f"{key!r} should hold text that is not empty, or a number; got {value!r:.80}")
    return str(value)


def _options(record: Record, grader: str) -> dict[str, str]:
    options = record.get("options") if record.has("options") else None
    if record.origin.flat and options is not None:
        options = record.literal(options, "options") if options else None
    if options is None:
        return {}
    if isinstance(options, dict):
        given = {str(key): text for key, text in options.items() if text is not None}  # Parquet fills in absent keys
        return {key: text if type(text) is str else _text(record, text, "options") for key, text in given.items()}
    if not isinstance(options, list) or (grader == "choice" and len(options) > 26):
        raise record.fault("'options' should be an object of key: text, or a list (for choice, of at most 26 texts)")
    texts = [_text(record, option, "options") for option in options]
    if grader == "choice":
        return {chr(ord("A") + index): text for index, text in enumerate(texts)}
    return dict.fromkeys(texts, "")

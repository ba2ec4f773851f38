"""Grades a JSON Lines file of responses from anywhere."""

import json
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from acts_ray.grading.process import BATCH, GradingProcess
from acts_ray.grading.records import GRADERS, Rubric, Submission
from acts_ray.support.errors import InputError, unknown

REQUIRED = ("id", "grader", "response", "gold")


def grade_file(path: str | Path) -> Iterator[dict[str, Any]]:
    """A verdict for each row, in order. The whole file is checked before any row is graded."""
    return _verdicts(list(_rows(Path(path))))


def _verdicts(rows: list[tuple[Any, Submission]]) -> Iterator[dict[str, Any]]:
    with GradingProcess() as process:
        for start in range(0, len(rows), BATCH):
            ids, submissions = zip(*rows[start : start + BATCH], strict=True)
            for row_id, verdict in zip(ids, process.grade(submissions), strict=True):
                yield {
                    "id": row_id,
                    "answer": verdict.answers[0],
                    "correct": verdict.correct,
                    "correct_strict": verdict.correct_strict,
                    "score": verdict.score,
                    **({"error": verdict.error} if verdict.error else {}),
                }


def _rows(path: Path) -> Iterator[tuple[Any, Submission]]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    for number, line in enumerate(lines, 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                yield _row(json.loads(text))
        except UnicodeDecodeError:
            raise InputError(f"{path}, line {number}: not UTF-8 text") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not JSON: {error.msg} (column {error.colno})") from None
        except (InputError, ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not any(line.decode("utf-8-sig").strip() for line in lines):
        raise InputError(f"{path} has no rows")


def _row(row: Any) -> tuple[Any, Submission]:
    if not isinstance(row, dict):
        raise InputError(f"expected an object with the keys {', '.join(REQUIRED)}")
    if missing := [key for key in REQUIRED if key not in row]:
        raise InputError(f"missing {', '.join(map(repr, missing))}")
    if row["grader"] not in GRADERS:  # never `module:function`: a data file must not make us import code
        raise InputError(unknown("grader", row["grader"], GRADERS))
    if not isinstance(row["response"], str):
        raise InputError(f"'response' should be a string, got {row['response']!r:.80}")
    golds = row["gold"] if isinstance(row["gold"], list) and row["gold"] else [row["gold"]]
    rubric = Rubric(
        grader=row["grader"],
        accepted=tuple(_text(gold, "gold") for gold in golds),
        options=_options(row.get("options"), row["grader"]),
        metric="f1" if row["grader"] == "span" else "accuracy",
    )
    return row["id"], Submission(rubric=rubric.to_json(), texts=[row["response"]])


def _text(value: Any, key: str) -> str:
    if isinstance(value, float) and Decimal(value).is_finite():
        return format(Decimal(repr(value)), "f")
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{key!r} should hold text that is not empty, or a number; got {value!r:.80}")
    return str(value)


def _options(options: Any, grader: str) -> dict[str, str]:
    if options is None:
        return {}
    if isinstance(options, dict):
        return {key: text if isinstance(text, str) else _text(text, "options") for key, text in options.items()}
    if not isinstance(options, list) or (grader == "choice" and len(options) > 26):
        raise InputError("'options' should be an object of key: text, or a list (for choice, of at most 26 texts)")
    texts = [_text(option, "options") for option in options]
    if grader == "choice":
        return {chr(ord("A") + index): text for index, text in enumerate(texts)}
    return dict.fromkeys(texts, "")

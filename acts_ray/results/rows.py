"""Turns decoded units into rows of `samples` and `traces`, and grades rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from acts_ray.decoding.decoder import Decoding
from acts_ray.grading import GradingProcess, Submission
from acts_ray.job.work import Config, Work

Row = dict[str, Any]

VERDICT_COLUMNS = ("answer", "correct", "correct_strict", "score", "grade_error")


def sample_rows(work: Work, decoding: Decoding) -> Iterator[Row]:
    unit_id = work.id
    for index, attempt in zip(work.configs, decoding.attempts, strict=True):
        row = _identity(work, unit_id, work.cell.configs[index])
        outcome, bill = attempt.outcome, attempt.bill
        if outcome is None:
            yield row | {"error": attempt.error}
            continue
        row |= {
            "candidates": [candidate._asdict() for candidate in outcome.candidates],
            "pick": outcome.pick,
            "prompt_tokens": len(decoding.unit.prompt),
            "think_tokens": bill.think_tokens,
            "answer_tokens": bill.answer_tokens,
            "probe_tokens": bill.probe_tokens,
            "total_tokens": bill.think_tokens + bill.answer_tokens + bill.probe_tokens,
            "sampled_tokens": bill.sampled_tokens,
            "calls": bill.calls,
            "forks": bill.forks,
            "steps": bill.steps,
            # A replayed trace would look faster than the method is.
            "latency_s": decoding.seconds if work.cell.timed and not work.stored else None,
            "events": bill.events,
            "stop_reason": outcome.stop_reason,
        }
        _choose(row, len(outcome.candidates) - 1)
        yield row


def failed_rows(work: Work, error: str) -> Iterator[Row]:
    for index in work.configs:
        yield _identity(work, work.id, work.cell.configs[index]) | {"error": error}


def trace_rows(work: Work, decoding: Decoding) -> Iterator[Row]:
    cell = work.cell
    unit = {
        "unit_id": work.id,
        "prompt_id": cell.prompt_id,
        "instance_hash": work.case.hash,
        "ordering": cell.ordering,
        "seed": work.seed,
    }
    return (segment | unit for segment in decoding.tree.new_segments())


def grade(rows: Sequence[Row], grader: GradingProcess) -> None:
    """Pick each row's response among its candidates, and fill in the verdicts."""
    submissions = [
        Submission(
            row["grading"],
            [candidate["text"] for candidate in row["candidates"]],
            [candidate["logprob"] for candidate in row["candidates"]],
            row["pick"],
        )
        for row in rows
    ]
    for row, verdict in zip(rows, grader.grade(submissions), strict=True):
        for candidate, answer, correct in zip(row["candidates"], verdict.answers, verdict.corrects, strict=True):
            candidate["answer"], candidate["correct"] = answer, correct
        _choose(row, verdict.chosen)
        values = (
            verdict.answers[verdict.chosen],
            verdict.correct,
            verdict.correct_strict,
            verdict.score,
            verdict.error,
        )
        row.update(zip(VERDICT_COLUMNS, values, strict=True))


def _choose(row: Row, index: int) -> None:
    chosen = row["candidates"][index]
    row.update(chosen=index, response=chosen["text"], truncated=chosen["truncated"])


def _identity(work: Work, unit_id: str, config: Config) -> Row:
    case = work.case
    return {
        **work.cell.columns,
        "sample_id": work.sample_id(config),
        "config_id": config.id,
        "unit_id": unit_id,
        "instance_id": case.id,
        "instance_hash": case.hash,
        "seed": work.seed,
        "method": config.method,
        "params": config.params,
        "think_budget": config.think,
        "answer_budget": config.answer,
        "label": config.label,
        "gold": case.gold,
        "grading": case.rubric,
        "meta": case.meta,
    }

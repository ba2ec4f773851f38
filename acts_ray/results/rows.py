"""Turns decoded units into rows of `samples` and `traces`, and grades rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from operator import itemgetter
from typing import Any

import pyarrow as pa

from acts_ray.decoding.outcome import Candidate, Outcome, Usage
from acts_ray.decoding.policy_run import Dropped
from acts_ray.decoding.tree_job import TreeRun
from acts_ray.grading import PICKS, WITHOUT_GRADER, Ballots, GradingProcess, Submission, Verdict
from acts_ray.job.work import Config, WorkItem

Row = dict[str, Any]

VERDICT_COLUMNS = (
    *("answer", "correct", "correct_strict", "score", "grade_error"),
    *("error_class", "step_error", "schema_adherent", "format_score"),
)


def to_table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Do what `Table.from_pylist` does, without its loop in Python."""
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


def sample_rows(work: WorkItem, tree_run: TreeRun) -> Iterator[Row]:
    unit_id, prompt_tokens = work.id, tree_run.tree.prompt_tokens
    # A replayed trace would look faster than the method is.
    latency = tree_run.seconds if work.prefix.timed and not work.stored else None
    for index, run in zip(work.configs, tree_run.policies, strict=True):
        if isinstance(run.error, Dropped):
            continue
        row = identity(work, unit_id, work.prefix.configs[index])
        if run.error:
            yield row | {"error": str(run.error)}
        else:
            yield with_outcome(row | {"latency_s": latency}, run.outcome, run.usage, prompt_tokens=prompt_tokens)


def with_outcome(row: Row, outcome: Outcome, usage: Usage, *, prompt_tokens: int) -> Row:
    row |= {
        "candidates": [dict(zip(Candidate._fields, candidate, strict=True)) for candidate in outcome.candidates],
        "pick": outcome.pick,
        "prompt_tokens": prompt_tokens,
        "think_tokens": usage.think_tokens,
        "answer_tokens": usage.answer_tokens,
        "probe_tokens": usage.probe_tokens,
        "total_tokens": usage.total_tokens,
        "sampled_tokens": usage.sampled_tokens,
        "input_tokens": prompt_tokens + usage.written_tokens if usage.calls else 0,
        "reread_tokens": max(0, usage.calls - 1) * prompt_tokens + usage.trace_tokens,
        "calls": usage.calls,
        # Null until a verifier of its own has scored the candidates.
        "verifier_calls": usage.verifier_calls or (None if outcome.pick == "verifier" else 0),
        "verifier_tokens": usage.verifier_tokens,
        "forks": usage.forks,
        "steps": usage.steps,
        "events": usage.events,
        "stop_reason": outcome.stop_reason,
    }
    choose(row)
    return row


def failed_rows(work: WorkItem, error: str) -> Iterator[Row]:
    for index in work.configs:
        yield identity(work, work.id, work.prefix.configs[index]) | {"error": error}


def trace_rows(work: WorkItem, segments: Iterable[Row]) -> Iterator[Row]:
    prefix = work.prefix
    unit = {
        "unit_id": work.id,
        "prompt_id": prefix.prompt_id,
        "instance_hash": work.case.hash,
        "ordering": prefix.ordering,
        "seed": work.seed,
    }
    return (segment | unit for segment in segments)


def grade(rows: Sequence[Row], grader: GradingProcess) -> None:
    """Pick each row's response among its candidates, and fill in the verdicts.

    Rows that were read back from a run go through `CutOffs.mark` first.
    """
    rows = [row for row in rows if row["verifier_calls"] is not None]
    submissions = list(map(_submission, rows))
    distinct = dict.fromkeys(submissions)  # methods that share a trace often end alike
    verdicts = dict(zip(distinct, grader.grade(distinct), strict=True))
    for row, verdict in zip(rows, map(verdicts.__getitem__, submissions), strict=True):
        marks = zip_longest(row["candidates"], verdict.answers, verdict.corrects, verdict.formatted)
        for candidate, answer, correct, formatted in marks:
            candidate.update(answer=answer, correct=correct, formatted=formatted)
        choose(row, verdict.chosen)
        chosen, kind = row["candidates"][verdict.chosen], _error_class(row, verdict)
        row.update(
            answer=chosen["answer"],
            correct=verdict.correct,
            correct_strict=verdict.correct_strict,
            score=verdict.score,
            grade_error=verdict.error,
            error_class=kind,
            step_error=verdict.step_error if kind == "wrong" else None,
            schema_adherent=chosen["formatted"],
            format_score=verdict.format_score,
        )


def choose(row: Row, index: int | None = None) -> None:
    """Make a candidate the response. With no index, pick as well as can be done without a grader."""
    candidates = row["candidates"]
    if index is None and (len(candidates) == 1 or row["pick"] not in WITHOUT_GRADER):
        index = len(candidates) - 1
    elif index is None:
        given = _submission(row)
        ballots = Ballots(logprobs=given.logprobs, scores=given.scores, cut_off=given.cut_off)
        index = PICKS[given.pick](ballots)
    row.update(chosen=index, response=candidates[index]["text"], truncated=candidates[index]["truncated"])


def _submission(row: Row) -> Submission:
    columns = map(itemgetter("text", "logprob", "score", "cut_off"), row["candidates"])
    texts, logprobs, scores, cut_off = zip(*columns, strict=True)
    return Submission(
        rubric=row["grading"], texts=texts, logprobs=logprobs, pick=row["pick"], scores=scores, cut_off=cut_off
    )


def _error_class(row: Row, verdict: Verdict) -> str | None:
    if verdict.correct is None:
        return None
    if verdict.correct:
        return "correct"
    if row["truncated"]:
        return "truncated"
    return "wrong" if verdict.answered else "format"


def identity(work: WorkItem, unit_id: str, config: Config) -> Row:
    case = work.case
    return {
        **work.prefix.columns,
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
        "prompt_params": config.prompt_params,
        "prompt_budget": config.prompt_budget,
        "gold": case.gold,
        "grading": case.rubric,
        "meta": case.meta,
    }

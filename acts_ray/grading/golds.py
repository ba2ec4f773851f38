"""Checks, before anything is decoded, that a response which gives the gold answer would be graded correct."""

from collections.abc import Sequence

from acts_ray.grading.process import GradingProcess
from acts_ray.grading.records import Rubric, Submission, default_format
from acts_ray.support.plugins import is_plugin


def self_mismatches(rubrics: Sequence[Rubric], import_path: str | None = None) -> list[int]:
    """The indices of the rubrics whose gold answer, written as the prompt asks, is not graded correct."""
    stored = [rubric.to_json() for rubric in rubrics]
    distinct = dict(zip(stored, rubrics, strict=True))
    texts = {
        key: _as_asked(rubric) for key, rubric in distinct.items() if rubric.accepted and rubric.accepted[0].strip()
    }
    with GradingProcess(import_path) as process:
        passed = _passing(process, texts)
        # A user's grader may expect the bare answer.
        bare = {key: distinct[key].accepted[0] for key in texts.keys() - passed if is_plugin(distinct[key].grader)}
        passed |= _passing(process, bare)
    return [index for index, key in enumerate(stored) if key not in passed]


def _as_asked(rubric: Rubric) -> str:
    gold = rubric.accepted[0]
    asked = default_format(rubric.grader) if rubric.format == "any" else rubric.format
    return rf"\boxed{{{gold}}}" if asked == "boxed" else f"Answer: {gold}"


def _passing(process: GradingProcess, texts: dict[str, str]) -> set[str]:
    verdicts = process.grade([Submission(rubric=key, texts=[text]) for key, text in texts.items()])
    return {key for key, verdict in zip(texts, verdicts, strict=True) if verdict.correct}

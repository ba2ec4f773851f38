"""Finds a response's final answer and compares it with the gold one. Importing this loads no heavy library."""

from acts_ray.grading.golds import self_mismatches
from acts_ray.grading.picks import PICKS, WITHOUT_GRADER, Ballots
from acts_ray.grading.process import GradingProcess
from acts_ray.grading.records import (
    GRADERS,
    HARNESS,
    VERSION,
    WITH_SPELLINGS,
    Rubric,
    Submission,
    Verdict,
    default_format,
)

__all__ = [
    "GRADERS",
    "HARNESS",
    "PICKS",
    "VERSION",
    "WITHOUT_GRADER",
    "WITH_SPELLINGS",
    "Ballots",
    "GradingProcess",
    "Rubric",
    "Submission",
    "Verdict",
    "default_format",
    "self_mismatches",
]

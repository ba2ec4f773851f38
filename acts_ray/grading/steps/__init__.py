"""Classes a wrong trace of a generated task by its first bad step."""

from collections.abc import Callable, Mapping
from typing import Any

from acts_ray.grading.steps import arithmetic, brackets, relations, rules
from acts_ray.grading.steps.lines import Finding, trace_of

_READERS: dict[str, Callable[[Mapping[str, Any], str], Finding | None]] = {
    "arithmetic": arithmetic.follow,
    "brackets": brackets.follow,
    "relations": relations.follow,
    "rules": rules.follow,
}


def first_bad_step(proof: Mapping[str, Any], response: str) -> str | None:
    """For a response with a wrong answer: `chain`, `distractor` or `computation`; None if no step can be read."""
    finding = follow(proof, response)
    # Where every step is right, the fault is in the last one: drawing the answer from them.
    return "computation" if finding == "sound" else finding


def follow(proof: Mapping[str, Any], response: str) -> Finding | None:
    reader = _READERS.get(proof.get("kind", ""))
    return reader(proof, trace_of(response)) if reader else None

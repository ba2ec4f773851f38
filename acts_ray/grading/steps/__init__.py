"""Classes a wrong trace of a generated task by its first bad step."""

from collections.abc import Mapping
from typing import Any


def first_bad_step(proof: Mapping[str, Any], response: str) -> str | None:
    """`chain`, `distractor` or `computation`; None if no step can be read."""
    return None

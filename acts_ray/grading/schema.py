"""Whether a reply keeps to the form that its prompt asked for. Nothing here reads the gold answer."""

import re

from acts_ray.grading.records import Rubric

_FIELD = re.compile(r"^[*_# ]{0,6}(State|Reasoning|Answer)[*_]{0,3}:", re.M)
_ASSIGNED = re.compile(r"\b([^\W\d]\w{0,40}+)=")
_ECHO = re.compile(r"^Input:.*", re.M)


def adheres(text: str, rubric: Rubric, formatted: bool) -> bool:
    """`formatted`: its answer came in the format that was asked for."""
    return formatted and _has_fields(text, rubric)


def format_score(text: str, rubric: Rubric, formatted: bool) -> float:
    """The mean of the checks that apply: the answer's format, the fields, and the names of the state variables."""
    checks = [1.0 if formatted else 0.0]
    if rubric.fields:
        checks.append(1.0 if _has_fields(text, rubric) else 0.0)
    if rubric.state:
        names = _ASSIGNED.findall(_ECHO.sub("", text))
        checks.append(len([name for name in names if name in rubric.state]) / max(1, len(names)))
    return sum(checks) / len(checks)


def _has_fields(text: str, rubric: Rubric) -> bool:
    """Each once, and in order. A reply may repeat the fields of the query before them."""
    return tuple(name for name in _FIELD.findall(text) if name in rubric.fields) == rubric.fields

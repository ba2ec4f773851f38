"""Follows a trace that reads a bracket string with a stack."""

import re
from collections.abc import Mapping
from typing import Any

from acts_ray.grading.steps.lines import ASSIGNMENT, Finding

_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_ANY = r"[()\[\]{}<>]"
_CLASH = r"""['"]? (?:does not|doesn't|cannot) (?:close|match)"""
_ONE = rf"(?!\([a-z]){_ANY}(?!{_CLASH})"  # not the start of an aside, nor of the next step
_RUN = rf"""['"]?{_ONE}(?:[ ,'"]{{0,4}}{_ONE}){{0,260}}"""
_STEP = re.compile(
    rf"(?P<clash>{_ANY}){_CLASH}"
    r"""|(?P<closing>[)\]}>])['"]? (?:closes|matches)\b"""
    rf"|\b(?:open|push)(?:ing|e?s)?(?: bracket)?:? (?P<opened>{_RUN})"
    rf"|\b(?:clos(?:es?|ing)|pop(?:s|ping)?)(?: bracket)?:? (?P<closed>{_RUN})"
    rf"|^\d{{1,3}}: (?P<read>{_ANY})"
    rf"|(?:{ASSIGNMENT}|\bleaving |\bstack(?: is(?: now)?:?| becomes:?|:| =) )"
    rf"(?:(?P<stack>{_RUN})|(?P<empty>empty|nothing|none))",
    re.I | re.M,
)


def follow(proof: Mapping[str, Any], text: str) -> Finding | None:
    work = _Work(proof["text"])
    for step in _STEP.finditer(text):
        kind = step.lastgroup or ""
        if kind == "clash":
            return work.clash(step[kind])
        if kind in ("stack", "empty"):
            if work.position and _stack(step[kind]) != work.stack:
                return "computation"
            continue
        for bracket in re.findall(_ANY, step[kind]):
            if fault := work.take(bracket, popped=kind == "closed"):
                return fault
    if not work.position:
        return None
    return "chain" if work.position < len(work.text) else "sound"


def _stack(shown: str) -> list[str]:
    """Its brackets, less those of a list around them, as in ['(', '{'] or []."""
    inner = shown[1:-1] if shown.startswith("[") and shown.endswith("]") else shown
    return re.findall(_ANY, inner)


class _Work:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.stack: list[str] = []

    def take(self, bracket: str, popped: bool) -> Finding | None:
        is_given = self.position < len(self.text)  # past the end, the trace is closing what is left
        if popped:
            bracket = _CLOSER.get(bracket, bracket)  # "pop (" names the bracket that is closed
        if is_given and bracket != self.text[self.position]:
            return "computation" if self._is_due(bracket) and self.text[self.position] not in _CLOSER else "chain"
        if is_given and bracket in _CLOSER:
            self.stack.append(bracket)
        elif self._is_due(bracket):
            self.stack.pop()
        else:
            return "computation" if self.stack and bracket not in _CLOSER else "chain"
        self.position += 1
        return None

    def clash(self, bracket: str) -> Finding:
        if bracket in _CLOSER or bracket != self.text[self.position : self.position + 1]:
            return "chain"
        return "computation" if self._is_due(bracket) else "sound"

    def _is_due(self, bracket: str) -> bool:
        return bool(self.stack) and bracket == _CLOSER[self.stack[-1]]

"""Follows a trace of nested modular arithmetic. Values are compared by residue, so it may reduce at any time."""

import re
from collections.abc import Mapping
from operator import add, mul, sub
from typing import Any

from acts_ray.grading.steps.lines import ASSIGNMENT, Finding

_OPERATORS = {"+": add, "-": sub, "*": mul}
_SPELLINGS = [
    (re.compile(r"\\(?:times|cdot)\b|[×·⋅]|(?<=[\d ])x(?= ?\d)|\b(?:times|multiplied by)\b"), "*"),
    (re.compile(r"\bplus\b"), "+"),
    (re.compile(r"\bminus\b"), "-"),
    (re.compile(r"\\equiv\b|≡|&="), "="),
    (re.compile(r" ?(?:\(?\\?\b[pb]?mod(?:ulo)?|\\?%) ?\{?(\d{1,9})\}?"), r" mod \1"),
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
    (re.compile(r"\((-\d{1,30})\)"), r"\1"),
    (re.compile(r"(?<=\d) ?([-+*/]) ?(?=-?\d)|(?<=\)) ?([+*/]) ?|(?<=\)) (-) "), r"\1\2\3"),
]
_NUMBER = r"-?\d{1,30}"
# Only a whole expression is a step: "2*3=6" is not one in "1+2*3=6" or in "2*3=6+1".
_ALONE = r"(?<![-+*/\d])(?<![-+*/]\()(?<!\d\.)(?<!mod )"
_IS = r" ?(?:=|is|equals|gives) ?"
_ENDS = r"(?![-+*/]?\d|\.\d)"
_STEP = re.compile(
    rf"{_ALONE}(?P<left>{_NUMBER})(?P<sign>[-+*])(?P<right>{_NUMBER})\)?(?: mod \d{{1,9}}\)?)?{_IS}"
    rf"(?=(?P<result>{_NUMBER}){_ENDS})"
    rf"|(?:{_ALONE}(?P<whole>{_NUMBER})|,) mod \d{{1,9}}\)?{_IS}(?P<rest>{_NUMBER}){_ENDS}"
    rf"|{ASSIGNMENT}(?P<state>{_NUMBER}){_ENDS}"
)


def follow(proof: Mapping[str, Any], text: str) -> Finding | None:
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    work = _Work(proof)
    for step in _STEP.finditer(text):
        if step["sign"]:
            fault = work.operate(int(step["left"]), step["sign"], int(step["right"]), int(step["result"]))
        elif step["rest"]:
            fault = work.reduce(int(step["whole"]) if step["whole"] else None, int(step["rest"]))
        else:
            fault = work.record(int(step["state"]))
        if fault:
            return fault
    if not work.begun:
        return None
    return "sound" if len(work.shown) == len(work.operations) else "chain"


class _Work:
    def __init__(self, proof: Mapping[str, Any]) -> None:
        self.modulus: int = proof["modulus"]
        self.operations = [(operation[0], int(operation[1:])) for operation in proof["operations"].split()]
        self.values: list[int] = [proof["start"]]
        self.places: dict[tuple[int, str, int], list[int]] = {}  # of each right step
        for place, (sign, operand) in enumerate(self.operations):
            self.places.setdefault((self.values[-1], sign, operand), []).append(place)
            self.values.append(_OPERATORS[sign](self.values[-1], operand) % self.modulus)
        self.done, self.begun = 0, False
        self.shown: set[int] = set()

    def operate(self, left: int, sign: str, right: int, result: int) -> Finding | None:
        self.begun = True
        places = self.places.get((left % self.modulus, sign, right), [])
        if sign != "-":
            places = sorted(places + self.places.get((right % self.modulus, sign, left), []))
        is_aside = any(number and not number % self.modulus for number in (left, right))  # as in long division
        if not places and not is_aside:
            return "chain"
        if (_OPERATORS[sign](left, right) - result) % self.modulus:
            return "computation"
        # A later step with the right input has done those between silently; that counts only if nothing else is wrong.
        if (place := next((place for place in places if place >= self.done), None)) is not None:
            self.shown.add(place)
            self.done = place + 1
        return None

    def reduce(self, whole: int | None, rest: int) -> Finding | None:
        self.begun = True
        whole = self.values[self.done] if whole is None else whole
        if whole % self.modulus not in self.values and whole >= self.modulus:
            return "chain"
        return "computation" if (whole - rest) % self.modulus else None

    def record(self, value: int) -> Finding | None:
        is_wrong = self.done and value != self.modulus and value % self.modulus != self.values[self.done]
        return "computation" if is_wrong else None

"""Turns the target column of a user's rows into gold answers that the chosen grader will read as they were meant."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from acts_ray.support.errors import InputError, unknown
from acts_ray.tasks.instances import fold
from acts_ray.tasks.readers.row import Row

_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])[).:]\s*(.+)", re.DOTALL)

Options = Mapping[str, str]


class Case(NamedTuple):
    row: Row
    target: str
    options: Options
    own_keys: Sequence[str] = ()  # the numbers that the file gives its options


def label_set(targets: Sequence[str], given: Sequence[str] | None) -> dict[str, str]:
    """Each label, by its folded form. Without a given list, they are the targets, as first spelled."""
    labels: dict[str, str] = {}
    for label in given or targets:
        labels.setdefault(fold(label), label)
    if len(labels) < 2:
        raise InputError("the `label` grader needs at least two labels; list them all in `labels:`", "labels")
    return labels if given else dict(sorted(labels.items()))


def label_gold(row: Row, text: str, labels: Mapping[str, str]) -> str:
    if fold(text) not in labels:
        raise row.fault(unknown("label", text[:80], labels.values()))
    return labels[fold(text)]


def choice_golds(cases: Sequence[Case], target_is: str | None) -> list[str]:
    """The letter of each row's answer. One reading must fit the whole file, since "B" or "2" may also be an option."""
    names = [target_is] if target_is else ["letter", "text"]
    readings = [list(map(_READINGS[name], cases)) for name in names]
    fitting = [keys for keys in readings if all(keys)]
    if not fitting:
        row, target, options, _ = cases[min(readings, key=lambda keys: keys.count("")).index("")]
        expected = f"`target_is: {target_is}`" if target_is else "a letter or a choice's text, as in the other rows"
        hint = "; if it is a position, set `target_is:` to index0 or index1" if target.isdecimal() else ""
        raise row.fault(f"{target!r:.80} does not name one of the {len(options)} choices by {expected}{hint}")
    for case, *keys in zip(cases, *fitting, strict=True):
        if len(set(keys)) > 1:
            cause = f"{case.target!r} is one choice's letter and another's text; set `target_is:` to letter or text"
            raise case.row.fault(cause)
    by_text = not target_is and not all(readings[0])
    if by_text and any(all(_by_index(case, first) for case in cases) for first in (0, 1)):
        raise cases[0].row.fault("the targets may be choices or positions; set `target_is:` to text, index0 or index1")
    return fitting[0]


def _by_letter(case: Case) -> str:
    if case.target in case.own_keys:
        return _by_index(case, int(case.own_keys[0]))
    if found := _LETTER.fullmatch(case.target):
        return found[1].upper() if found[1].upper() in case.options else ""
    found = _LETTER_AND_TEXT.fullmatch(case.target)
    return found[1].upper() if found and fold(case.options.get(found[1].upper(), "")) == fold(found[2]) else ""


def _by_text(case: Case) -> str:
    """Of options with the very same text, the first is given: the grader takes them as one."""
    exact = [key for key, text in case.options.items() if text == case.target]
    keys = exact[:1] or [key for key, text in case.options.items() if fold(text) == fold(case.target)]
    return keys[0] if len(keys) == 1 else ""


def _by_index(case: Case, first: int) -> str:
    """A column that has a gap is saved by pandas with 2.0 for 2."""
    keys = {str(position): key for position, key in enumerate(case.options, first)}
    return keys.get(case.target.removesuffix(".0"), "")


_READINGS: dict[str, Callable[[Case], str]] = {
    "letter": _by_letter,
    "text": _by_text,
    "index0": lambda case: _by_index(case, 0),
    "index1": lambda case: _by_index(case, 1),
}

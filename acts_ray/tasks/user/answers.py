"""Turns the target column of a user's rows into gold answers that the chosen grader will read as they were meant."""

import re
from collections.abc import Callable, Mapping, Sequence

from acts_ray.support.errors import InputError, unknown
from acts_ray.tasks.instances import fold
from acts_ray.tasks.readers.row import Row

_EITHER_WAY = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?(?![\d.,])")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d+|[1-9]\d{0,2}(?:\.\d{3})+),(\d+)(?![\d.,])")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")

Options = Mapping[str, str]


def number_gold(row: Row, text: str) -> str:
    """The number as typed, except that a decimal comma becomes a point: the grader reads commas as thousands."""
    if row.semicolons and (found := _EITHER_WAY.search(text)):
        whole, decimal = re.sub("[.,]", "", found[0]), found[0].replace(",", ".") + "0"
        raise row.fault(f"{text!r:.80} can be read two ways in a file with semicolons; write {whole} or {decimal}")
    if _THOUSANDS.search(text):
        return text
    return _DECIMAL_COMMA.sub(lambda found: f"{found[1].replace('.', '')}.{found[2]}", text)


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


def choice_golds(cases: Sequence[tuple[Row, str, Options]], target_is: str | None) -> list[str]:
    """The letter of each row's answer. One reading must fit the whole file, since "B" or "2" may also be an option."""
    names = [target_is] if target_is else ["letter", "text"]
    readings = [[_READINGS[name](target, options) for _, target, options in cases] for name in names]
    fitting = [keys for keys in readings if all(keys)]
    if not fitting:
        row, target, options = cases[min(readings, key=lambda keys: keys.count("")).index("")]
        expected = f"`target_is: {target_is}`" if target_is else "a letter or a choice's text, as in the other rows"
        hint = "; if it is a position, set `target_is:` to index0 or index1" if target.isdecimal() else ""
        raise row.fault(f"{target!r:.80} does not name one of the {len(options)} choices by {expected}{hint}")
    for (row, target, _), *keys in zip(cases, *fitting, strict=True):
        if len(set(keys)) > 1:
            raise row.fault(f"{target!r} is one choice's letter and another's text; set `target_is:` to letter or text")
    if not target_is and any(
        all(_by_index(target, options, first) for _, target, options in cases) for first in (0, 1)
    ):
        raise cases[0][0].fault("the targets may be choices or positions; set `target_is:` to text, index0 or index1")
    return fitting[0]


def _by_letter(target: str, options: Options) -> str:
    found = _LETTER.fullmatch(target)
    return found[1].upper() if found and found[1].upper() in options else ""


def _by_text(target: str, options: Options) -> str:
    exact = [key for key, text in options.items() if text == target]
    keys = exact or [key for key, text in options.items() if fold(text) == fold(target)]
    return keys[0] if len(keys) == 1 else ""


def _by_index(target: str, options: Options, first: int) -> str:
    return {str(position): key for position, key in enumerate(options, first)}.get(target, "")


_READINGS: dict[str, Callable[[str, Options], str]] = {
    "letter": _by_letter,
    "text": _by_text,
    "index0": lambda target, options: _by_index(target, options, 0),
    "index1": lambda target, options: _by_index(target, options, 1),
}

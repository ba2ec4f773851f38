"""Matches names that people spell in several ways, or misspell."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from acts_analysis.support.labels import some

_LONGEST = 200
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Column names match whatever their letter case and their spaces or underscores."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def fit(cells: Iterable[str], expected: Sequence[str]) -> tuple[int, bool]:
    """Say how well these cells would do as a header: the expected names among them, and whether there are several."""
    names = {column_key(cell) for cell in cells if cell.strip() and len(cell) < _LONGEST}
    found = sum(column_key(name) in names or column_key(name.partition(".")[0]) in names for name in set(expected))
    return found, len(names) > 1


def near_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """Give two names that differ only in case, spacing, letter width, a final period or what does not print."""
    seen: dict[str, str] = {}
    for name in sorted(set(names)):
        words = unicodedata.normalize("NFKC", _COLOUR_CODE.sub("", name)).casefold().split()
        key = "".join(filter(str.isprintable, " ".join(words))).removesuffix(".")
        if (other := seen.setdefault(key, name)) != name:
            return other, name
    return None


def no_such(argument: str, kind: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that does not exist, with the nearest that do, or else with those that there are."""
    names = {str(each): repr(each) for each in known}
    longer = [each for each in names if isinstance(name, str) and each.startswith(name)]
    if near := longer[:3] or get_close_matches(str(name), names, n=3):
        hint = f"try {' or '.join(names[each] for each in near)}"
    else:
        hint = f"there {'is only' if len(names) == 1 else 'are'} {some([*names.values()], 8) or 'none'}"
    return f"{argument} should name {kind}, got {name!r:.80}; {hint}"

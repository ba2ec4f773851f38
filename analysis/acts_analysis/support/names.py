"""Matches names that people spell in several ways."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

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

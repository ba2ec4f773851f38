"""The words that the stages look for, by role and by language.

A row is a list of phrases in lower case, with `|` between them. `(a|b)` is either and `[a]` may be left out. `_` is
any word, `…` one to four words and `#` a number. A space also stands for a comma and for emphasis.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from acts_ray.grading.clean.text import folded
from acts_ray.grading.cues.english import ENGLISH
from acts_ray.grading.cues.others import OTHERS

_SPACE, _WORD = r"[ ,*_‹›]{1,6}", r"[\w'()-]{1,20}"
_NOTATION = {"(": "(?:", ")": ")", "[": "(?:", "]": ")?", "|": "|", " ": _SPACE, "_": _WORD, "#": r"\d"}
_NOTATION["…"] = rf"(?:{_WORD} ){{0,3}}?{_WORD}"
_MIRROR = str.maketrans("()[]", ")(][")
_LETTER = "[a-zß-ɏа-ё]"  # of the scripts that put spaces between words
_EDGE = f"(?!(?<={_LETTER}){_LETTER})"
_MARKUP = r"[ ,*_`\"'⟪⟫‹›⟦⟧()\[\]$]{0,8}"
_REACH = 120  # characters; no phrase is longer


class Cue:
    """The phrases of one role, in all languages."""

    def __init__(self, role: str) -> None:
        self._phrases = "|".join([ENGLISH[role], *(rows[role] for rows in OTHERS.values() if role in rows)])

    @cached_property
    def source(self) -> str:
        """A regular expression, for folded text."""
        return _translated(self._phrases)

    def at(self, text: str, start: int = 0) -> int:
        """Where the phrase that comes next ends, or 0 if none does."""
        match = self._next.match(folded(text[start : start + _REACH]))
        return start + match.end() if match else 0

    def before(self, text: str, end: int | None = None) -> bool:
        """Whether a phrase comes last before `end`."""
        end = len(text) if end is None else end
        return bool(self._previous.match(folded(text[max(end - _REACH, 0) : end])[::-1]))

    def within(self, text: str) -> re.Match[str] | None:
        return self._anywhere.search(folded(text))

    def each(self, text: str) -> Iterator[re.Match[str]]:
        return self._anywhere.finditer(folded(text))

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        return re.compile(self.source)

    @cached_property
    def _next(self) -> re.Pattern[str]:
        return re.compile(_MARKUP + self.source)

    @cached_property
    def _previous(self) -> re.Pattern[str]:
        """The phrases backwards, which makes looking back one anchored match."""
        return re.compile(_MARKUP + _translated(self._phrases[::-1].translate(_MIRROR)))


cue = cache(Cue)


def _translated(phrases: str) -> str:
    return f"{_EDGE}(?:{''.join(_NOTATION.get(sign) or re.escape(sign) for sign in folded(phrases))}){_EDGE}"

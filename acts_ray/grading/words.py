"""Splits a short text into the words that matter when it is compared with another."""

import re
import unicodedata
from functools import cache

from acts_ray.grading.numerals import WORDS, as_number
from acts_ray.grading.text import plain

ARTICLES = ("a", "an", "the")

# A number keeps its sign and its point, which a rule that drops all punctuation would lose.
_NUMBER = re.compile(
    r"((?:(?<![\w.)%])-)?(?<![\w.])(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,99}|(?=\.\d))(?:\.\d{1,99})?(?!\w))"
)
_JOINING = re.compile(r"'|(?<=\b[a-z])\.(?=[a-z]\b)")  # Gino's, U.S.
_LANGUAGE = re.compile(r"(?<=\b[a-z])(?:\+\+|#)")  # C++ is not C


def words_of(text: str) -> tuple[str, ...]:
    """In lower case, without punctuation or a leading article, and with each number in one spelling."""
    words: list[str] = []
    for index, part in enumerate(_NUMBER.split(plain(text).casefold())):
        if index % 2:
            words.append(as_number(part) or part)
            continue
        part = _LANGUAGE.sub(lambda signs: "sharp" if signs[0] == "#" else "plusplus", _JOINING.sub("", part))
        words += [str(WORDS.get(word, word)) for word in "".join(map(_kept, part)).split()]
    return tuple(words[1:] if len(words) > 1 and words[0] in ARTICLES else words)


@cache
def _kept(character: str) -> str:
    return character if unicodedata.category(character)[0] in "LMN" else " "

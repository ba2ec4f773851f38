"""Splits a short text into the words that matter when it is compared with another."""

import re
import unicodedata
from functools import cache

from acts_ray.grading.numerals import WORDS, as_number
from acts_ray.grading.text import plain

ARTICLES = ("a", "an", "the")

# A number keeps its sign and its point, which a rule that drops all punctuation would lose.
_NUMBER = re.compile(
    r"((?:(?<![\w.)%])-)?(?<![\w.])(?:(?<!/)\d{1,2}/\d{1,2}(?!/)|\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,99}|(?=\.\d))"
    r"(?:\.\d{1,99})?(?!\w))"
)
_JOINING = re.compile(r"'|(?<=\b[a-z])\.(?=[a-z]\b)")  # Gino's, U.S.
# Signs that carry meaning: C++ is not C, A+ is not A-, and >14 is not 14.
_SIGN = re.compile(r"(?<=\b[a-z])(?:\+\+|#|[-+](?! ?\w))|(?<=\d)\+(?! ?\w)|(?<![-=])[<>≤≥](?==? ?\d)|(?<= )&(?= )")
_SIGN_NAMES = {"++": "plusplus", "#": "sharp", "+": " plus", "-": " minus", "&": "and"}
_SIGN_NAMES |= {"<": " under ", ">": " over ", "≤": " at most ", "≥": " at least "}
_TWO_WORD_NUMBER = re.compile(r"\b[a-z]{3,5}ty[ -](?:one|two|three|four|five|six|seven|eight|nine)\b")


def words_of(text: str) -> tuple[str, ...]:
    """In lower case, without punctuation or a leading article, and with each number in one spelling."""
    words: list[str] = []
    text = _SIGN.sub(lambda sign: _SIGN_NAMES[sign[0]], plain(text).casefold())
    text = _TWO_WORD_NUMBER.sub(lambda number: as_number(number[0]) or number[0], text)
    for index, part in enumerate(_NUMBER.split(text)):
        if index % 2:
            words.append(part if "/" in part else as_number(part) or part)
            continue
        part = _JOINING.sub("", part)
        words += [str(WORDS.get(word, word)) for word in "".join(map(_kept, part)).split()]
    return tuple(words[1:] if len(words) > 1 and words[0] in ARTICLES else words)


@cache
def _kept(character: str) -> str:
    return character if unicodedata.category(character)[0] in "LMN" else " "

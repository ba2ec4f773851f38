"""Splits a short text into the words that matter when it is compared with another."""

import re
import unicodedata
from functools import cache

from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import folded
from acts_ray.grading.parse.numerals import WORDS, as_number

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each character counts as one.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
SEPARATOR = re.compile(r",? (?:and|&) |[,;] ", re.I)

_CHARACTER = re.compile(f"[{UNSPACED}]")
# An article has a word after it. A capital A that is not the first word is a letter, as in "vitamin A deficiency".
_ARTICLE = re.compile(r"(?<![\w'.-])(?:[Tt]he|THE|[Aa]n|a|^A) (?=\W?\w)")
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
    """Of clean text: in lower case, without punctuation or a leading article, and with each number in one spelling."""
    words: list[str] = []
    text = text.lower() if text.isascii() else _CHARACTER.sub(r" \g<0> ", folded(unmarked(text)).casefold())
    text = _TWO_WORD_NUMBER.sub(lambda number: _digits(number[0]), _SIGN.sub(lambda sign: _SIGN_NAMES[sign[0]], text))
    for index, part in enumerate(_NUMBER.split(text)):
        if index % 2:
            words.append(part if "/" in part else _digits(part))
        else:
            words += [str(WORDS.get(word, word)) for word in "".join(map(_kept, _JOINING.sub("", part))).split()]
    return tuple(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)


def content(text: str) -> tuple[str, ...]:
    """The words, without any article."""
    return words_of(_ARTICLE.sub("", text))


def _digits(text: str) -> str:
    return number.text if (number := as_number(text)) else text


@cache
def _kept(character: str) -> str:
    return character if unicodedata.category(character)[0] in "LMN" else " "

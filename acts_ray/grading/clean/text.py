"""Brings characters to one spelling, and splits text into sentences.

Here and in the rest of the package, a pattern is either anchored, bounded, or run on a window of bounded length, so
that reading stays linear in the length of degenerate text.
"""

import re
import unicodedata
from functools import cache

WINDOW = 2000  # characters; no answer is longer

_NOISE = re.compile(r"<\|\w{1,30}\|>|<<[^<>\n]{1,80}=[^<>\n]{1,40}>>|</?(?:b|i|u|em|strong|code|p|span|mark)>")
_STRUCK_OUT = re.compile(r"(?<!\S)~~(?=\S)[^~\n]{1,200}(?<=\S)~~(?!\w)")
# Where no value comes before it, a spaced "-" is a sign. At the start of a line it is a bullet.
_SPACED_SIGN = re.compile(r"((?:[:=({\[]|(?<![\w}])\$|\b(?:is|was|be|equals|get))[ *]{0,4}-) {1,2}(?=\\?\$?\.?\d)")
_MAY_BE_A_SIGN = re.compile(r"-(?<![\d})] -)(?<![^a-z][a-z] -) {1,2}\\?\$?\.?\d")  # much quicker to rule out
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_LOOK_ALIKES = {
    **dict.fromkeys("−–‐‑‒﹣", "-"),
    **dict.fromkeys("‘’´", "'"),
    **dict.fromkeys("“”„«»「」‹›", '"'),
    **dict.fromkeys("【⟦", "["),
    **dict.fromkeys("】⟧", "]"),
    **dict.fromkeys("⟨⟪", "<"),
    **dict.fromkeys("⟩⟫", ">"),
    "—": " -- ",
    "⁄": "/",
    "∕": "/",
    "٫": ".",
    "٬": ",",
    "٪": "%",
    "。": ". ",
    "、": ", ",
    "،": ",",
    "।": ". ",
    "º": "°",
    "？": "? ",
    "！": "! ",
}
_SENTENCE_END = re.compile(r"(?<=[.!?])[*\"']{0,3}[ \t]+(?![^⟪⟫]{0,600}⟫)|(?<=\.⟫) +|\n")


def plain(text: str) -> str:
    """With ASCII digits and signs, and without chat tokens, HTML emphasis, calculator notes or struck-out text."""
    if "<" in text:
        text = _NOISE.sub("", text)
    if not text.isascii():
        text = _SUPERSCRIPT.sub(lambda run: "^{" + unicodedata.normalize("NFKC", run[0]) + "}", text)
        text = unicodedata.normalize("NFC", _NOT_ASCII.sub(lambda match: _plain_character(match[0]), text))
    if "~~" in text:
        text = _STRUCK_OUT.sub("", text)
    if _MAY_BE_A_SIGN.search(text):
        text = _SPACED_SIGN.sub(r"\1", text)
    return text.replace("\r\n", "\n").replace("=>", "⇒")


@cache
def _plain_character(character: str) -> str:
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    if character.isdecimal():
        return str(int(character))
    if unicodedata.category(character) in ("Cf", "Cs"):  # invisible, or not storable
        return ""
    simple = unicodedata.normalize("NFKC", character)
    if "⁄" in simple:  # the space keeps 2½ from becoming 21/2
        return " " + simple.replace("⁄", "/")
    return "_" + simple if "₀" <= character <= "₉" else simple


def folded(text: str) -> str:
    """In lower case, and as long as it was. The Turkish i's, with a dot and without, become one letter."""
    return text.lower() if text.isascii() else text.replace("İ", "i").replace("ı", "i").lower()


def skip(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    """The position after whatever `pattern` matches at `start`."""
    match = pattern.match(text, start)
    return match.end() if match else start


def sentences_of(text: str) -> list[str]:
    """The sentences and lines near the end, in order."""
    tail = text[-4 * WINDOW :]
    return [sentence for piece in _SENTENCE_END.split(tail)[len(tail) < len(text) :] if (sentence := piece.strip())]


def sentence_before(text: str, position: int) -> str:
    """The part of a sentence that comes before `position`."""
    return _SENTENCE_END.split(text[max(position - 200, 0) : position].rstrip("\n⟪ "))[-1]

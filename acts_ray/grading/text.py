"""Prepares a response for reading.

Here and in the rest of the package, a pattern is either anchored, bounded, or run on a window of bounded length, so
that reading stays linear in the length of degenerate text.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

WINDOW = 2000  # characters; no answer is longer

_THINK = re.compile(r"[<\[](/?)think(?:ing)?[>\]]|<\|im_start\|>(?:think|(answer))\b", re.I)  # the latter are s1's
_NOISE = re.compile(r"<\|\w{1,30}\|>|</s>|<<[^<>\n]{1,80}=[^<>\n]{1,40}>>|</?(?:b|i|u|em|strong|code|p|span|mark)>")
_STRUCK_OUT = re.compile(r"(?<!\S)~~(?=\S)[^~\n]{1,200}(?<=\S)~~(?!\w)")
# Where no value comes before it, a spaced "-" is a sign. At the start of a line it is a bullet.
_SPACED_SIGN = re.compile(r"((?:[:=({\[]|(?<![\w}])\$|\b(?:is|was|be|equals|get))[ *]{0,4}-) {1,2}(?=\\?\$?\.?\d)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_LOOK_ALIKES = {
    **dict.fromkeys("−–‐‑‒﹣", "-"),
    **dict.fromkeys("‘’´", "'"),
    **dict.fromkeys("“”„«»「」", '"'),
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
    "【": "[",
    "】": "]",
}
_SENTENCE_END = re.compile(r"(?<=[.!?])[*$\"']{0,3}(?<!\\!)[ \t]+|\n")
_WRAPPER = re.compile(
    r"\\(?:text(?:bf|it|rm|tt|sf|normal)?|math(?:rm|bf|it|sf|tt)|mbox|boxed|emph|underline) ?\{([^{}]*)\}"
)


def after_thinking(text: str) -> str | None:
    """The text that counts, or None if the thinking never closed. The opening tag is often in the prompt."""
    start, closed = 0, True
    for tag in _THINK.finditer(text):
        start, closed = tag.end(), bool(tag[1] or tag[2])
    return text[start:].strip() if closed else None


def plain(text: str) -> str:
    """With ASCII digits and signs, and without chat tokens, HTML emphasis, calculator notes or struck-out text."""
    if "<" in text:
        text = _NOISE.sub("", text)
    if not text.isascii():
        text = _SUPERSCRIPT.sub(lambda run: "^{" + unicodedata.normalize("NFKC", run[0]) + "}", text)
        text = unicodedata.normalize("NFC", _NOT_ASCII.sub(lambda match: _plain_character(match[0]), text))
    if "~~" in text:
        text = _STRUCK_OUT.sub("", text)
    if "- " in text:
        text = _SPACED_SIGN.sub(r"\1", text)
    return text.replace("\r\n", "\n")


@cache
def _plain_character(character: str) -> str:
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    if character.isdecimal():
        return str(int(character))
    if unicodedata.category(character) in ("Cf", "Cs"):  # invisible, or not storable
        return ""
    folded = unicodedata.normalize("NFKC", character)
    if "⁄" in folded:  # the space keeps 2½ from becoming 21/2
        return " " + folded.replace("⁄", "/")
    return "_" + folded if "₀" <= character <= "₉" else folded


def unwrapped(text: str) -> str:
    r"""Without `\text{...}` and its kin around the words."""
    for _ in range(4):
        text, count = _WRAPPER.subn(r"\1", text)
        if not count:
            break
    return text


def skip(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    """The position after whatever `pattern` matches at `start`."""
    match = pattern.match(text, start)
    return match.end() if match else start


def sentences_of(text: str) -> list[str]:
    """The sentences and lines near the end, in order."""
    tail = text[-4 * WINDOW :]
    return [sentence for piece in _SENTENCE_END.split(tail)[len(tail) < len(text) :] if (sentence := piece.strip())]


def last_sentences(text: str, limit: int = 40) -> Iterator[str]:
    """The closing sentences that assert something, last first."""
    return reversed([one for one in sentences_of(text) if len(one) <= WINDOW and not one.endswith("?")][-limit:])


def sentence_before(text: str, position: int) -> str:
    """The part of a sentence that comes before `position`."""
    return _SENTENCE_END.split(text[max(position - 200, 0) : position].rstrip("\n\\[$ "))[-1]

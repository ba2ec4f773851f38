"""Finds where a reply really ends: small models run on, go round in loops, and are cut off mid-sentence."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from acts_ray.grading.clean.text import WINDOW, folded, sentences_of
from acts_ray.grading.cues import cue
from acts_ray.grading.locate.statements import Statement
from acts_ray.grading.parse.values import Reader

_HEADING = re.compile(
    rf"\n[#* ]{{0,6}}(?:{cue('question').source}|(?P<weak>{cue('problem').source}))(?: ?\d{{1,3}})?\*{{0,2}} ?:[* ]*"
)
_UNCLOSED = re.compile(
    r"(?:\\[a-z]{2,12} ?\{(?:[^{}]|\{[^{}]{0,80}\}){0,200}(?:\{[^{}]{0,80})?"
    r"|[a-z]{2} a|[=,(]| [-+*/×]|\\times|\\cdot|[a-z]:)\Z"
)
_SENTENCE_ENDS = re.compile(r"[.!?][*⟫\"')]{0,3}\s")
_WHOLE_WORD = re.compile(r"[\s,;:*⟫\"')}]*([a-z]{2,})[ ,](?!.*[=+])")
# A final point may be a decimal one, or that of an initial or a title.
_ENDED = re.compile(
    r"(?:(?<!\d)(?<![a-z] [A-Z])(?<!\b(?:St|Mr|Dr|Mt))\.|(?:\bis|[Oo]ption|[Cc]hoice) [A-Z]\."
    r"|\A(?:\*\*[^*]+\*\*|⟪.+⟫|\([A-Za-z]\)))\Z"
)


def new_examples(text: str) -> Iterator[int]:
    """The places where a model with demonstrations may have gone on to an example of its own."""
    for heading in _HEADING.finditer(folded(text)) if "\n" in text else ():
        line = text[heading.end() : heading.end() + WINDOW].lstrip().partition("\n")[0]
        is_set_off = text.endswith("\n", 0, heading.start()) or "?" in line
        if not line[:1].islower() and (is_set_off or not heading["weak"]):
            yield heading.start()


def without_broken_repeat(text: str) -> str:
    """Without the last round of a loop, if that was cut short: "Answer: 18", "Answer: 18", "Answer: 1"."""
    if text.count(text[-200:].rpartition("\n")[2].rpartition(". ")[2]) < 3:
        return text
    *whole, last = sentences_of(text) or [""]
    if len(whole) < 2 or last in whole:
        return text
    expected = {after for before, after in pairwise(whole) if before == whole[-1]}
    is_broken = any(after.startswith(last) and whole.count(after) > 1 for after in expected)
    return text.rstrip().removesuffix(last).rstrip() if is_broken else text


def breaks_off(sentences: list[str]) -> bool:
    """Whether prose ends in the middle of a sentence."""
    *whole, last = sentences
    if _UNCLOSED.search(last[-300:]) or (last[-1].isalpha() and cue("dangling").before(last)):
        return True
    if last[:-1].isdecimal() and len(last) < 4 and last[-1] == ".":  # the number of the next step
        return f"{int(last[:-1]) - 1}." in whole
    # These words can also end a phrase that is a whole answer: "D. What it is made of".
    return last[-1].isalpha() and any(len(each) > 4 for each in whole) and cue("stranded").before(last)


def is_only_an_option(text: str, options: Collection[str]) -> bool:
    """Whether the reply is one whole option and nothing else, as a budget of a token or two is meant to give."""
    reply = text[:WINDOW].casefold().strip(" \n*").removeprefix("answer").strip(" \n*:().")
    return [option.casefold() for option in options if option.casefold().startswith(reply)] == [reply]


def is_complete(statement: Statement, text: str, reader: Reader) -> bool:
    """Whether its value has ended before `text` does. In "The answer is 1", the next token may have been an 8."""
    body = statement.body
    if statement.kind == "box" or statement.denied or text[statement.end :].strip() or _ENDED.search(body):
        return True
    reading = reader.leading(body)
    if reading is None or reading.value is None:
        return bool(_SENTENCE_ENDS.search(body))
    if _SENTENCE_ENDS.search(body, reading.end) or any(
        cue(role).at(body, reading.end) for role in ("because", "remark")
    ):
        return True
    # A whole word after a value closes it, unless the word leads on to more of it or a sum follows.
    word = _WHOLE_WORD.match(body, reading.end)
    return bool(word and not cue("more").at(word[1]))

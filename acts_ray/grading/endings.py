"""Finds where a response really ends: small models run on, go round in loops, and are cut off mid-sentence."""

import re
from itertools import pairwise

from acts_ray.grading.grader import Grader, Reading
from acts_ray.grading.text import WINDOW, sentences_of

_END_OF_TURN = re.compile(r"<\|(?:endoftext|end_of_text|im_end|eot_id)\|>")
_OPEN_BRACE = re.compile(r"\\[a-z]{2,12} ?\{(?:[^{}]|\{[^{}]{0,80}\}){0,200}(?:\{[^{}]{0,80})?\Z")
_DANGLING = re.compile(
    r"(?:[\w,] (?:the|an|and|or|but|so|that|which|because|since|if|whether|than|we|equals|gives|says)"
    r"|[a-z]{2} a|[=,(]| [-+*/×]|\\times|\\cdot|[a-z]:)\Z"
)
# These can also end a phrase that is a whole answer: "what it is made of".
_STRANDED = re.compile(r"[\w,] (?:of|to|by|for|with|from|is|are|be|can|will|must|get)\Z")
_GOES_ON = re.compile(
    r"\W*(?:Next|Now|Then|So|Therefore|Thus|Hence|First|Finally|Step|Since|But|However|If|To|We|Let|Wait)\b.*\w\Z"
)
_AFTERTHOUGHT = re.compile(r"\b(?:verify|check|confirm|hope|let me know)", re.I)
_OPENING = re.compile(r"\W{0,3}[A-Za-z]{2,12}\W{0,3}(?=[,.!] )|.{0,200}")


def first_turn(text: str) -> str:
    """The text up to the token with which the model ended its turn."""
    return next((turn for turn in _END_OF_TURN.split(text) if turn.strip()), "")


def without_broken_repeat(text: str) -> str:
    """Without the last round of a loop, if that was cut short: "Answer: 18", "Answer: 18", "Answer: 1"."""
    *whole, last = sentences_of(text) or [""]
    if len(whole) < 2 or last in whole:
        return text
    expected = {after for before, after in pairwise(whole) if before == whole[-1]}
    is_broken = any(after.startswith(last) and whole.count(after) > 1 for after in expected)
    return text.rstrip().removesuffix(last).rstrip() if is_broken else text


def concludes(text: str) -> bool:
    """Whether the last sentence draws a conclusion."""
    return any(re.match(r"\W*(?:So|Therefore|Thus|Hence)\b", last) for last in sentences_of(text)[-1:])


def conclusion(prose: str, grader: Grader) -> Reading | None:
    """What prose concludes. If it breaks off, its last result is only a step on the way."""
    prose = prose.strip()
    if _OPEN_BRACE.search(prose[-300:]):
        return None
    *whole, last = sentences_of(prose) or [""]
    if not _breaks_off(whole, last[-WINDOW:], grader):
        return grader.unstated(prose)
    if whole and _AFTERTHOUGHT.search(last):
        return grader.unstated(prose.removesuffix(last))
    # The answer may have come first, and only its explanation have been cut off.
    opening = match[0] if (match := _OPENING.match(prose)) else ""
    reading = None if "=" in opening else grader.leading(opening)
    return reading if reading and reading.sure and not re.search(r"\w", opening[reading.end :]) else None


def _breaks_off(whole: list[str], last: str, grader: Grader) -> bool:
    if _DANGLING.search(last[-30:]):
        return True
    if re.fullmatch(r"\d\d?\.", last):  # the number of the next step
        return f"{int(last[:-1]) - 1}." in whole
    # An option's key, as in "D. What it is made of", is no sentence.
    return any(not re.fullmatch(r"\W*\w\W+", sentence) for sentence in whole) and bool(
        _STRANDED.search(last[-30:]) or (_GOES_ON.match(last) and not grader.unstated(last))
    )

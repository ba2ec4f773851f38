"""Tells which statements of a response are complete, where a budget cut the response off."""

import re
from collections.abc import Collection

from acts_ray.grading.grader import Grader
from acts_ray.grading.statements import Statement, statements
from acts_ray.grading.text import WINDOW

_SENTENCE_ENDS = re.compile(r"[.!?][*$\"')]{0,3}\s")
# A whole word after a value closes it, unless the word leads on to more of it or a sum follows.
_WORD_FOLLOWS = re.compile(
    r"[\s,;:*$\"')}]*(?:(?:because|since|which)\b"
    r"|(?!(?:and|or|to|plus|minus|times|divided|multiplied|over|point)\b)[a-z]{2,}[ ,](?!.*[=+]))"
)
# A final point may be a decimal one, or that of an initial or a title.
_FULL_STOP = re.compile(r"(?<!\d)(?<![a-z] [A-Z])(?<!\b(?:St|Mr|Dr|Mt))\.\Z|(?:\bis|[Oo]ption|[Cc]hoice) [A-Z]\.\Z")
_ENCLOSED = re.compile(r"\*\*[^*]+\*\*|\$[^$]+\$|\\\(.+\\\)|\\\[.+\\\]|\([A-Za-z]\)", re.S)
_AROUND_AN_OPTION = re.compile(r"\A[\s*]*(?:answer[\s*]*:)?[\s*(]*|[\s*).]*\Z")


def is_only_an_option(text: str, options: Collection[str]) -> bool:
    """Whether the reply is one whole option and nothing else, as a budget of a token or two is meant to give."""
    reply = _AROUND_AN_OPTION.sub("", text.casefold()) if len(text) <= WINDOW else ""
    return [option.casefold() for option in options if option.casefold().startswith(reply)] == [reply]


def is_complete(statement: Statement, text: str, grader: Grader) -> bool:
    """Whether its value has ended before `text` does. In "The answer is 1", the next token may have been an 8."""
    if text[statement.end :].strip():
        return True
    body = statement.body
    if statement.kind == "box":
        return text[statement.end - 1] == "}"
    if statement.denied or _FULL_STOP.search(body) or _ENCLOSED.fullmatch(body):
        return True
    reading = grader.leading(body)
    if reading is None or reading.answer is None:
        return bool(_SENTENCE_ENDS.search(body))
    return bool(_SENTENCE_ENDS.search(body, reading.end) or _WORD_FOLLOWS.match(body, reading.end))


def through_last_statement(text: str, grader: Grader) -> str | None:
    """The text up to the end of its last complete statement, or None if it has none."""
    complete = [statement for statement in statements(text) if is_complete(statement, text, grader)]
    if not complete:
        return None
    last = complete[-1]
    reading = None if last.kind == "box" else grader.leading(last.body)
    return text[: last.body_start + reading.end if reading and reading.answer else last.end]

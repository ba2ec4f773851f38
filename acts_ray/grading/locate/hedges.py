"""Tells an answer from a hedge between answers, from a bound, and from one that is taken back."""

import re
from collections.abc import Callable

from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import sentence_before
from acts_ray.grading.cues import cue
from acts_ray.grading.locate.statements import Statement
from acts_ray.grading.parse.spans import Spans
from acts_ray.grading.parse.values import Formula, Reader, Reading, Value

Same = Callable[[Value, Value], bool]

CLOSERS = " \t\n*_`\"')}⟫›⟧"
_NEAR = re.compile(r"[^\w.\n]*(?:[^\W\d]{1,15}[^\w.\n]*){0,2}\W*")  # a unit, and then only punctuation
_AND = re.compile(rf"[ *_`\"')}}⟫›]{{0,12}}(?:,? ?‹? ?{cue('and').source}[ ›]*|[,/&;] ?|(?P<range>to ))", re.I)
_ITEM_END = re.compile(rf"[ *_`\"')}}⟫›]{{0,12}}(?:[.,;/&\n]|$|{cue('and').source}|{cue('or').source}|are both)")
_UNFINISHED = re.compile(r"\+(?! ?[\w$\\(⟪])| [-+*/×=] ?\Z")  # "14+", and "14 *" where the text breaks off
_COMPARED = re.compile(r"(?:(?<![-=])>=?|<=?|!=|[≤≥≠±])[ *⟪]{0,4}$")
_NOT_A_LINK = re.compile(r"\b[a-z](?:_\{?\w\}?)? ?=|^ *(?:-|\d\.) |[*{}]", re.I | re.M)
_LINK = re.compile(rf"[,;&/]?|(?:\w+ ){{0,2}}\w*,? ?(?:{cue('and').source}|{cue('or').source})", re.I)
_NO = re.compile(r"[ .,*⟫-]{1,8}no[,!](?= \S{1,20}\s{0,9}\Z)", re.I)  # "24... no, 42"


def rival_after(value: Value, following: str, reader: Reader, restates: Same) -> bool:
    """Whether the text that follows a value offers another: "or maybe 16", ", D", "at most"."""
    following = following[:300]

    def is_rival(other: Reading | None) -> bool:
        return bool(other and other.sure and (other.value is None or not restates(value, other.value)))

    if not following.strip(CLOSERS + "."):
        return False
    if isinstance(value, Formula):
        end = cue("open").at(following)
        if _UNFINISHED.match(following) or (end and following[end:].lstrip(" *›")[:1] in ".,\n"):
            return True
    if link := cue("offer").within(following[:160]):
        gap = following[: link.start()]
        condition = cue("condition").within(gap)
        if _NEAR.fullmatch(gap[: condition.start()] if condition else gap):
            rest = following[cue("offer").at(following, link.end()) or link.end() :].lstrip(" ,›\n")
            if not cue("restated").at(rest) and is_rival(reader.leading(rest)):
                return True
    if (also := cue("also").within(following[:120])) and (words := following[: also.start()].split()):
        is_closing = also[0][-1] != "e" or not any(map(str.isalnum, following[also.end() :]))
        if (is_closing or " " in also[0]) and is_rival(reader.leading(words[-1])):
            return True
    if not reader.lists and not isinstance(reader, Spans) and (link := _AND.match(following)):
        rest = following[link.end() :]
        other = reader.leading(rest)
        # "B, and D is wrong" goes on to say something of D; "B and D." offers it.
        return bool(other and (link["range"] or _ITEM_END.match(rest, other.end)) and is_rival(other))
    return False


def rival_before(value: Value, preceding: str, reader: Reader, restates: Same) -> bool:
    """Whether a value is the second half of "14 or 16"."""
    if not cue("offer").before(preceding):
        return False
    sentence = sentence_before(preceding, len(preceding))
    return any(
        other.value and _NEAR.fullmatch(sentence, other.end) and not restates(other.value, value)
        for other in reader.mentions(sentence)[-1:]
    )


def is_bound(preceding: str) -> bool:
    """Whether the value that comes next is a bound or an operand, as after "at least" or "half of"."""
    return cue("bound").before(f": {preceding[-40:]}") or bool(_COMPARED.search(preceding[-8:]))


def joined(text: str, first: Statement, second: Statement) -> bool:
    """Whether two boxes are items of one list."""
    gap = text[first.end : second.start]
    if first.kind != "box" or second.kind != "box" or first.end > second.start or len(gap) > 80:
        return False
    return bool(_LINK.fullmatch(" ".join(_NOT_A_LINK.sub(" ", unmarked(gap)).split())))


def undecided(text: str, first: Statement, second: Statement) -> bool:
    """Whether the reply says that it cannot choose between two statements."""
    return bool(cue("undecided").within(text[max(first.body_start, second.start - 400) : second.end + 200]))


def corrected(text: str, first: Statement, second: Statement) -> bool:
    return bool(cue("correction").within(text[max(first.body_start, second.start - 400) : second.start]))


def alternatives(text: str, first: Statement, second: Statement) -> bool:
    """Whether the later statement is offered beside the earlier one, rather than in its place."""
    if undecided(text, first, second):
        return True
    if corrected(text, first, second):
        return False
    lead = sentence_before(text, second.start)[-max(second.start - first.body_start, 1) :]
    if cue("tentative").within(lead) and cue("tentative").within(sentence_before(text, first.start)):
        return True
    return only_offers(lead) or bool(cue("otherwise").at(lead))


def only_offers(sentence: str) -> bool:
    """Whether a sentence adds a possibility, as "It could also be 16" does, rather than concluding."""
    start = cue("or").at(sentence)
    return bool((start and not cue("restated").at(sentence, start)) or cue("addition").within(sentence))


def after_retraction(following: str) -> str | None:
    """The text after "no, that is wrong", if the answer is followed by that. "Tell me if I was wrong" is none."""
    rest = following.lstrip(CLOSERS + ".,!-")
    if end := cue("wrong").at(rest):
        return rest[end:]
    if short := _NO.match(following):
        return following[short.end() :]
    for retraction in cue("retraction").each(following):
        clause = sentence_before(following, retraction.start()).rpartition(",")[2]
        is_asserted = not any(cue(role).within(clause) for role in ("condition", "wondered"))
        if is_asserted and not cue("earlier").at(following, retraction.end()):
            return following[retraction.end() :]
    return None

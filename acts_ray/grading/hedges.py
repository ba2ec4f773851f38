"""Tells an answer from a hedge between answers, and from one that is taken back."""

import re

from acts_ray.grading.grader import Grader, Reading
from acts_ray.grading.statements import Statement
from acts_ray.grading.text import sentence_before, unwrapped

_MARKUP = r"(?:[\s*_`$\"')}]|\\[)\],; ]|\\q?quad|\\text\{){0,12}"
_DOUBT = r"(?:maybe|perhaps|possibly|alternatively)"
_COULD_BE = r"(?:(?:it|the answer|this|that) )?(?:could|might|may) (?:(?:also|just as well|equally|well|instead) )?be"
_CONDITION = r"(?:,? ?\(?(?:if|assuming|unless) [^.\n]{1,80}?)?"
_OR = re.compile(
    rf"{_MARKUP}(?: ?(?!or\b)[a-z]{{1,15}}\b){{0,2}}?{_CONDITION}{_MARKUP}"
    r"[,;.(\s-]{0,5}(?:(?:but|though|although|however|and/),? ?)?"
    rf"(?:(?:or|{_DOUBT}|{_COULD_BE})\b(?! rather),? ?){{1,3}}(?:else )?(?:it(?:'s| is) )?\}}?(?:\s|\\q?quad)*",
    re.I,
)
_ALSO = re.compile(
    r"(?<!\S)(\S{1,40}) (?:(?:is|seems) (?:also|equally) (?:possible|correct|plausible|likely)"
    r"|(?:could|might|may) also (?:work|be (?:correct|right|the answer))|otherwise(?=\W*$))"
)
_OFFERED = re.compile(
    r"^\W*or\b(?! rather)|\b(?:could|might) (?:also|just as well) be|\bare (?:both )?possible\W*$", re.I
)
_AND = re.compile(rf"{_MARKUP}(?:, ?(?:and )?|and |[/&;] ?|to )\}}?\s*", re.I)
_ITEM_END = re.compile(rf"{_MARKUP}(?:[.,;/&]|$|and\b|or\b|are both\b)|[ *]*\n", re.I)
_ROUGHLY = re.compile(r"about|around|approx|roughly|nearly|equivalent|simply|in other", re.I)
_BOUND = re.compile(r"(?:more|less|fewer|higher|lower|greater)\b(?! (?:precis|exact|simpl|formal|common))", re.I)
_QUALIFIED = re.compile(
    r"(?:\bat (?:least|most)|(?:^|\bis |\bbe |: )(?:just )?(?:up to|over|under|above|below|nearly|almost)"
    r"|(?<![-=])>=?|<=?|!=|[≤≥≠±]|\\(?:[lg]eq?|[lg]t|neq?|pm)"
    r"|\b(?:root|square|cube|reciprocal|multiple|factor|half|third|quarter) of|\btwice)(?:[ $*}]|\\[($]){0,4}$",
    re.I,
)
# "14+", "14 at most", "14 *" where the text breaks off, and the first part of "2 hours and 30 minutes".
_INCOMPLETE = re.compile(
    r"\+(?! ?[\w$\\(])| [-+*/×=] ?\Z|[$*]{0,2}(?: [a-z]{1,15})?,? at (?:the )?(?:least|most)[ *]{0,3}(?:[.,\n]|$)"
    r"|[$*]{0,2} (?:hours?|minutes?|feet|foot|dollars?|pounds?|years?)(?: and)? [1-9]\d? "
    r"(?:minutes?|seconds?|inch(?:es)?|cents?|ounces?|months?)\b"
)
_OR_BEFORE = re.compile(
    rf"(?:^|[a-z:] )[$(*]{{0,3}}(-?\w[\w.]{{0,20}})[$)*]{{0,3}},? or(?: {_DOUBT})?[ $*]{{0,4}}(?:\\\( ?)?$", re.I
)
_ALTERNATIVE = re.compile(
    rf"^\W*(?:or\b(?! rather)|otherwise\b|alternatively\b|{_DOUBT}\b)"
    r"|\b(?:could|might|may) (?:also|just as well|equally)"
    rf"|\b(?:equally|also) (?:possible|likely|plausible|valid)|\banother poss|\bor,? {_DOUBT}|\botherwise\b",
    re.I,
)
_TENTATIVE = re.compile(rf"^\W*(?:but )?if\b|\b(?:{_COULD_BE}|{_DOUBT}|either)\b", re.I)
_UNDECIDED = re.compile(
    r"(?:can ?not|can't|unable to|not sure|unsure) (?:(?:tell|decide|say) )?(?:which|between)", re.I
)
_CORRECTION = re.compile(
    r"\b(?:wrong|incorrect|mistake|error|actually|wait|rather|on second|correct(?:ion|ed)?)\b", re.I
)
_JOINER_NOISE = re.compile(
    r"\\(?:q?quad|text|[,;:\[\]() ])|\b[a-z](?:_\{?\w\}?)? ?=|^ *(?:-|\d\.) |[$*{}]", re.I | re.M
)
_JOINER = re.compile(r"[,;&/]?|(?:[a-z]+ ){0,2}(?:[a-z]+)?,? ?\b(?:and|or)", re.I)
_IS_WRONG = r"(?:that|this|it)(?: answer)?(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)\b"
_RETRACTION = re.compile(
    rf"\A{_MARKUP}[.,!\s-]{{0,6}}(?:but |however, )?{_IS_WRONG}|\b(?:wait|no|actually|oops|sorry|hmm),? {_IS_WRONG}"
    r"|\b(?:I (?:withdraw|retract)|I take (?:that|it) back|scratch that|I was wrong)\b"
    r"|\bI made an? (?:mistake|error)\b(?! (?:earlier|before|at first|initially|previously))"
    r"|\b(?:wait|actually|oops|sorry|hmm)[,.!]? I (?:forgot|missed|overlooked|mis(?:counted|read|calculated))\b"
    r"|\A[ .,*$-]{1,8}no[,!](?= \S{1,20}\s{0,9}\Z)"
    r"|\bwait,? no\b[,.!]|\bno,? wait\b",
    re.I,
)


def rival_after(reading: Reading, following: str, grader: Grader) -> bool:
    """Whether the text that follows an answer offers another: "or maybe 16", ", D", "at most"."""
    following = following[:300]
    if _INCOMPLETE.match(following) and re.search(r"\d", str(reading.answer)):
        return True
    if link := _OR.match(following):
        rest = following[link.end() :]
        if _BOUND.match(rest):
            return True
        rival = None if _ROUGHLY.match(rest) else grader.leading(rest)
        if rival and (rival.sure or not reading.sure) and (rival.answer is None or not grader.restates(reading, rival)):
            return True
    also = _ALSO.search(following[:120]) if " " in following else None
    if also and (rival := grader.leading(also[1])) and rival.sure and not grader.restates(reading, rival):
        return True
    if not grader.lists and (link := _AND.match(following)) and "\n" not in link[0]:
        rest = following[link.end() :]
        rival = grader.leading(rest)
        # "B, and D is wrong" goes on to say something of D; "B and D." offers it.
        if rival and rival.sure and ("to" in link[0] or _ITEM_END.match(rest, rival.end)):
            return rival.answer is None or not grader.restates(reading, rival)
    return False


def rival_before(reading: Reading, preceding: str, grader: Grader) -> bool:
    """Whether an answer is the second half of "14 or 16"."""
    preceding = preceding[-60:]
    link = _OR_BEFORE.search(preceding) if " or" in preceding else None
    rival = grader.leading(link[1]) if link else None
    return bool(rival and rival.answer and rival.sure and not grader.restates(rival, reading))


def qualified(preceding: str) -> bool:
    """Whether the value that comes next is a bound or an operand, as after "at least" or "half of"."""
    return bool(_QUALIFIED.search(preceding, max(len(preceding) - 30, 0)))


def only_offers(sentence: str) -> bool:
    """Whether a sentence adds a possibility, as "It could also be 16" does, rather than concluding."""
    return bool(_OFFERED.search(sentence))


def joined(text: str, first: Statement, second: Statement) -> bool:
    """Whether two boxes are items of one list."""
    gap = text[first.end : second.start]
    if first.kind != "box" or second.kind != "box" or first.end > second.start or len(gap) > 80:
        return False
    return bool(_JOINER.fullmatch(" ".join(_JOINER_NOISE.sub(" ", unwrapped(gap)).split())))


def undecided(text: str, first: Statement, second: Statement) -> bool:
    """Whether the response says that it cannot choose between two statements."""
    return bool(_UNDECIDED.search(text, max(first.body_start, second.start - 400), second.end + 200))


def alternatives(text: str, first: Statement, second: Statement) -> bool:
    """Whether the later statement is offered beside the earlier one, rather than in its place."""
    lead = sentence_before(text, second.start)[-max(second.start - first.body_start, 1) :]
    if undecided(text, first, second):
        return True
    if _CORRECTION.search(text, max(first.body_start, second.start - 400), second.start):
        return False
    both_tentative = _TENTATIVE.search(lead) and _TENTATIVE.search(sentence_before(text, first.start))
    return bool(both_tentative or _ALTERNATIVE.search(lead))


def after_retraction(following: str) -> str | None:
    """The text after "no, that is wrong", if the answer is followed by that."""
    retraction = _RETRACTION.search(following)
    return following[retraction.end() :] if retraction else None

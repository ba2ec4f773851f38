"""Finds the places where a response states an answer: boxes, and cues such as "Answer:" or "the answer is"."""

import re
from typing import Literal, NamedTuple

from acts_ray.grading.text import WINDOW, skip

MAX_STATEMENTS = 48  # only the last ones are read


class Statement(NamedTuple):
    kind: Literal["box", "label", "phrase", "aside"]  # an aside is a cue that often introduces something else
    start: int
    body_start: int
    body: str
    end: int
    denied: bool = False  # "the answer is not ..."


_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: {0,3}\{| ([^\s${}]{1,40}))|\\[\\{}]|[{}]")
_ADVERBS = r"(?:(?:therefore|thus|then|actually|really|clearly|probably|likely|most|still|also|indeed|now),? ){0,2}"
_IS = rf"{_ADVERBS}(?:is|are|(?:should|must|would|will|has to|seems to|appears to) {_ADVERBS}be)\b"
_CUE = re.compile(
    rf"""(?=[acfimorstwng#<答])(?:
      (?P<label>(?<![a-z])(?:answers?|ans)(?:\ \(\w{{1,12}}\))?[*_"\ ]{{0,4}}(?:[:=]|\ --?\ |(?=\n))
        | <answer> | ^\#\#\#\#(?=\ ?[-$]?[\d,.]{{1,40}}\ {{0,9}}$) | ^(?-i:A):(?=\ ?[-$]?[\d,./]{{1,40}}\ {{0,9}}\Z)
        | 答案[是为:]:?)
    | \b(?P<phrase>answers?(?:\ (?:to|for)\ (?:\S{{1,20}}\ ){{0,3}}?\S{{1,20}}|\ here)?
          [*_]{{0,2}},?\ {_IS.replace(" ", "[ ]")}
        | (?:correct|right|best|final)\ (?:option|choice|letter|label)(?:\ is\b|[*\ ]{{0,2}}:)
        | (?:change|revise|correct)\ my\ answer\ to\b)
    | \b(?P<aside>(?:correct|corrected|final)\ (?:total|value|result|count|number|sum|figure)(?:\ is\b|[*\ ]{{0,2}}:)
        | (?:actually|wait|no|sorry|oops|correction|on\ second\ thoughts?)[,:.!\ -]{{1,4}}
          (?:it(?:'s|\ is|\ should\ be|\ must\ be)|that\ should\ be|make\ (?:that|it)|I\ meant?)\b
        | or\ rather\b | correction: | I(?:'ll|'d|\ will|\ would)?\ (?:choose|pick|select|go\ with)\b)
    )""",
    re.I | re.M | re.X,
)
# Every cue holds one of these, and they are several times quicker to look for.
_HINT = re.compile("ans|####|a:|答|correct|right|best|final|it's|it is| be|make|mean|rather|choose|pick|select|go with")
_SUPPOSED = re.compile(
    r"\b(?:(?:if|whether|suppose|supposing|assume|assuming|unless"
    r"|(?:might|may|could|many|some|people|students) (?:think|say|guess|believe))(?: that)?(?: \w+){1,2}"
    r"|wrong|incorrect|tempting|naive|common|(?:check|verify|explain)\w*(?: of)? (?:the|our|this|my)) $",
    re.I,
)
_DOUBTED = re.compile(r"(?:n't|\bnot) (?:think|believe|sure)(?: that)?(?: \w+){1,2} $", re.I)
_REJECTED = re.compile(r"\b(?:not|rather than|instead of) (?:\$|\\\( ?)?\Z")
_HEADING = re.compile(r"[#*_ \d.]*(?:(?:the|my) )?(?:final |correct )?", re.I)
_GAP = re.compile(r"(?:[\s:]|[*_]{2}(?=[\s:])|[*_](?=\n)|```\w*\n|(?<=\n)> (?=[*\w$\\])){0,200}")
_NOT = re.compile(r"(?:(?:definitely|certainly|clearly) )?[*_]{0,2}not\b[*_]{0,2} ?", re.I)
_PLACEHOLDER = re.compile(
    r"(\\text\{)?(?:[.?_\s]*|\\[lc]?dots|\\q?quad|\\ |[<\[][a-z ]{0,20}(?:answer|letter|number|label)[a-z ]{0,9}[>\]]"
    r"|(?:your |the )?(?:final )?answer(?: here)?)(?(1)\})[\"'`.]{0,2}",
    re.I,
)
_ANSWER_LINE = re.compile(r"[*_]{0,3}answer[*_]{0,3}:(?:[*_]{1,3}(?=\s))?\s*(\S.*)", re.I)


def boxes(text: str) -> list[Statement]:
    """The boxes that are closed and hold something, in order of their start."""
    if "box" not in text:
        return []
    found: list[tuple[int, int, int, int]] = []
    opened: list[re.Match[str]] = []
    for token in _BOX.finditer(text):
        if token[1]:
            found.append((token.start(), *token.span(1), token.end()))
        elif token[0] == "}" and opened:
            if (opener := opened.pop())[0] != "{":
                found.append((opener.start(), opener.end(), token.start(), token.end()))
        elif token[0].endswith("{") and token[0] != r"\{":
            opened.append(token)
    last = sorted(found)[-MAX_STATEMENTS:]
    every = [
        Statement("box", start, first, text[first:stop], end, bool(_REJECTED.search(text, max(start - 20, 0), start)))
        for start, first, stop, end in last
    ]
    return [box for box in every if not _PLACEHOLDER.fullmatch(box.body.strip()[:WINDOW])]


def statements(text: str) -> list[Statement]:
    """Boxes and cues, in order."""
    boxed = boxes(text)
    found = list(boxed)
    cues = list(_CUE.finditer(text)) if _HINT.search(text.lower()) else []
    for cue in cues[-MAX_STATEMENTS:]:
        if not any(box.start < cue.start() < box.end for box in boxed) and (statement := _after_cue(text, cue)):
            found.append(statement)
    return sorted(found, key=lambda statement: statement.start)


def _after_cue(text: str, cue: re.Match[str]) -> Statement | None:
    before = text[max(cue.start() - 50, 0) : cue.start()].rpartition("\n")[2]
    if before and _SUPPOSED.search(before):
        return None
    is_heading = cue["label"] and cue[0][-1] not in ":=>#是为" and not cue[0].endswith("- ")
    if is_heading and not _HEADING.fullmatch(before):
        return None  # a line of prose that happens to end in "answer"
    start = skip(_GAP, text, cue.end())
    negation = _NOT.match(text, start)
    body = text[start : start + WINDOW]
    closer = {"\\[": "\\]", "$$": "$$"}.get(body[:2])
    stop = body.find("\n", max(body.find(closer, 2), 0) if closer else 0)
    body = (body[:stop] if stop >= 0 else body).partition("</answer>")[0].rstrip()
    if _PLACEHOLDER.fullmatch(body):
        return None
    kind: Literal["label", "phrase", "aside"] = "label" if cue["label"] else "phrase" if cue["phrase"] else "aside"
    denied = bool(negation or (before and _DOUBTED.search(before)))
    return Statement(kind, cue.start(), start, body, start + len(body), denied)


def without_negation(body: str) -> str:
    return body[negation.end() :] if (negation := _NOT.match(body)) else body


def answer_line(text: str) -> str | None:
    """What follows `Answer:`, if that is how the last line starts."""
    line = _ANSWER_LINE.fullmatch(text.rstrip().rpartition("\n")[2].strip()[:WINDOW])
    return line[1] if line else None

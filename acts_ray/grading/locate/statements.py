"""Finds the places where a reply states an answer: boxes, and cues such as "Answer:" or "the answer is"."""

import re
from typing import Literal, NamedTuple

from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import WINDOW, folded, skip
from acts_ray.grading.cues import cue

MAX_STATEMENTS = 48  # only the last ones are read

Kind = Literal["box", "label", "phrase", "aside"]  # an aside is a cue that often introduces something else


class Statement(NamedTuple):
    kind: Kind
    start: int
    body_start: int
    body: str  # the rest of its line, or of its box; one character more than the longest answer
    end: int
    denied: bool = False  # "the answer is not ..."


_BOX = re.compile("[⟦⟧]")
_CUE = re.compile(
    r"(?=[a-z#<\x80-\U0010ffff])(?:"  # which passes over most of a formula at once
    rf"(?<![a-z])(?:(?P<phrase>{cue('phrase').source})|(?P<aside>{cue('aside').source})"
    rf"|{cue('label').source}(?: \(\w{{1,12}}\))?[*_\"›\] ]{{0,4}}(?:[:=]|(?<= )--? |(?P<heading>(?=\n)))"
    r"|^####(?= ?[-$]?[\d,.]{1,40} {0,9}$)|\Aa:|^a:(?= ?[-$]?[\d,./]{1,40} {0,9}\Z))|<answer>)",
    re.M,
)
_GAP = re.compile(r"(?:[\s:]|[*_]{2}(?=[\s:])|[*_](?=\n)|```\w*\n|(?<=\n)> (?=[*\w$\\⟪⟦])){0,200}")
_ANSWER_LINE = re.compile(r"[*_]{0,3}answer[*_]{0,3}:(?:[*_]{1,3}(?=\s))?\s*(\S.*)", re.I)


def statements(text: str) -> list[Statement]:
    """The boxes and cues of clean text, in order."""
    boxed = boxes(text)
    found = list(boxed)
    for match in list(_CUE.finditer(folded(text)))[-MAX_STATEMENTS:]:
        if not any(box.start < match.start() < box.end for box in boxed) and (statement := _after(text, match)):
            found.append(statement)
    return sorted(found, key=lambda statement: statement.start)


def boxes(text: str) -> list[Statement]:
    """The boxes that hold something, in order of their start."""
    spans, opened = [], []
    for mark in _BOX.finditer(text):
        if mark[0] == "⟦":
            opened.append(mark.start())
        elif opened:
            spans.append((opened.pop(), mark.end()))
    found = []
    for start, end in sorted(spans)[-MAX_STATEMENTS:]:
        body = text[start + 1 : end - 1].strip()[: WINDOW + 1]
        label = _CUE.match(folded(body), body.startswith("‹")) if ":" in body else None
        if label and body[label.end() :].strip("› "):
            body = (body[: label.start()] + body[label.end() :]).replace("‹ ›", "").replace("‹›", "").strip()
        if not _is_placeholder(body):
            is_denied = cue("excluded").before(text, start) and "," not in text[max(start - 4, 0) : start]
            found.append(Statement("box", start, start + 1, body, end, denied=is_denied))
    return found


def answer_line(text: str) -> str | None:
    """What follows `Answer:`, if that is how the last line starts."""
    line = _ANSWER_LINE.fullmatch(text.rstrip().rpartition("\n")[2].strip()[: 2 * WINDOW])
    return line[1] if line else None


def _after(text: str, match: re.Match[str]) -> Statement | None:
    before = text[max(match.start() - 60, 0) : match.start()].rpartition("\n")[2]
    if before and cue("supposed").before(before) and "," not in before[-24:]:
        return None
    title = before.lstrip("#*_ 0123456789.").rstrip()
    if match["heading"] is not None and title and cue("heading").at(title) != len(title):
        return None  # a line of prose that happens to end in "answer"
    start = skip(_GAP, text, match.end())
    body = text[start : start + WINDOW + 1].partition("\n")[0].partition("</answer>")[0].rstrip()
    if _is_placeholder(body):
        return None
    if before.endswith("**") and "**" not in text[match.start() : start] and body.count("**") == 1:
        body = body.removesuffix("**")  # the emphasis is the whole line's
    kind: Kind = "phrase" if match["phrase"] else "aside" if match["aside"] else "label"
    denied = cue("not").at(body) or cue("not").before(text, match.end()) or (before and cue("doubted").before(before))
    return Statement(kind, match.start(), start, body, start + len(body), denied=bool(denied))


def _is_placeholder(body: str) -> bool:
    if body[:1].isdigit():
        return False
    bare = unmarked(body).strip(" \"'`.?_")
    if bare[:1] + bare[-1:] == "[]":
        bare = f"<{bare[1:-1]}>"
    return bare in ("", r"\dots", r"\ldots", r"\cdots") or cue("placeholder").at(bare) == len(bare)

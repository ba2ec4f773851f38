"""Decides which of the things that a reply says is its final answer: the last of the best rank."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from acts_ray.grading.clean.text import WINDOW, sentences_of
from acts_ray.grading.cues import cue
from acts_ray.grading.guard import Fault, StepError
from acts_ray.grading.locate import endings, hedges
from acts_ray.grading.locate.conclusions import conclusion, is_dismissed
from acts_ray.grading.locate.hedges import Same
from acts_ray.grading.locate.statements import Statement, answer_line, statements
from acts_ray.grading.parse.formulas import set_of
from acts_ray.grading.parse.numerals import measure
from acts_ray.grading.parse.options import Options
from acts_ray.grading.parse.quantities import Formulas, Numbers
from acts_ray.grading.parse.spans import Literals, literal_of
from acts_ray.grading.parse.values import NO_VALUE, Formula, Reader, Reading, Value, either
from acts_ray.grading.reply import Reply

TOO_LONG = f"is longer than the limit of {WINDOW:,} characters"

_FIRST_ITEM = re.compile(r"\W{0,3}(?:1[.)] .*\n\s*\W{0,3}2|A[.):] .*\n\s*\W{0,3}B)[.):] ", re.S)
_CLAUSE_END = re.compile(r"[,;.] |[(\n]|$")


class Rank(IntEnum):
    CONCLUDED = 1  # the prose comes to it
    TOLD = 2  # a cue, then prose that comes to it
    STATED = 3  # a box, or a cue whose clause is the value


class Answer(NamedTuple):
    value: Value | None
    rank: Rank = Rank.CONCLUDED
    formats: tuple[str, ...] = ()  # those of `boxed` and `line` that it came in


class Claim(NamedTuple):
    """What one statement says."""

    statement: Statement
    reading: Reading
    rank: Rank


def final_answer(reply: Reply, reader: Reader, restates: Same) -> Answer:
    """In a reply that a budget has cut off, only a complete statement counts."""
    whole = reader.clean(reply.text)
    for index, end in enumerate(endings.new_examples(whole)):
        head = whole[:end].strip()
        answer = _Search(head, reader, restates).answer() if index < 8 else Answer(None)
        is_bare = "\n" not in head and len(head.split()) <= 8 and not (head.endswith(":") or cue("preamble").at(head))
        if answer.rank > Rank.CONCLUDED or (answer.value and is_bare):
            return answer
    text = endings.without_broken_repeat(whole)
    answer = _Search(text, reader, restates, uncut=whole if reply.cut_off else None).answer()
    if isinstance(reader, Literals) and answer.value and not reply.cut_off:  # a string may itself hold a cue
        answer = answer._replace(value=either(answer.value, literal_of(whole)))
    return answer if text == whole else answer._replace(formats=tuple(set(answer.formats) - {"line"}))


@dataclass
class _Search:
    text: str
    reader: Reader
    restates: Same
    uncut: str | None = None  # of a reply that was cut off: all that there is of it

    def __post_init__(self) -> None:
        self.found = statements(self.text)
        if self.uncut is not None:
            self.found = [each for each in self.found if endings.is_complete(each, self.uncut, self.reader)]

    def answer(self) -> Answer:
        claims = self._claims()
        last = next(claims, None)
        if last is None:
            # The "A:" that opens a reply is no option.
            opening = next((each for each in self.found[:1] if each.start == 0 and each.kind == "label"), None)
            value = self._concluded(self.text[opening.body_start if opening else 0 :])
            return Answer(None if value and self._denies(self.found, value) else value)
        statement, value = last.statement, last.reading.value
        if value is None or self._denies(self.found[self.found.index(statement) + 1 :], value):
            return Answer(None, last.rank)
        following = self.text[statement.end if statement.kind == "box" else statement.body_start + last.reading.end :]
        following = following if following.strip(hedges.CLOSERS + ".") else ""  # most replies end here
        if following and (rest := hedges.after_retraction(following)) is not None:
            return Answer(self._concluded(rest), Rank.TOLD)
        whole = self._with_earlier(last, value, claims)
        if whole is None or hedges.rival_after(value, following, self.reader, self.restates):
            return Answer(None, last.rank)
        if statement.kind == "box" and hedges.rival_before(
            value, self.text[: statement.start], self.reader, self.restates
        ):
            return Answer(None, last.rank)
        return Answer(whole, last.rank, tuple(self._formats(last, whole)))

    def _with_earlier(self, last: Claim, value: Value, claims: Iterator[Claim]) -> Value | None:
        """The value with those that are boxed beside it, or None if an earlier one is offered as well."""
        items, first = [value], last.statement
        for earlier, (other, *_), _ in claims:
            if other is None or (earlier.end > first.start >= earlier.body_start and first.kind == "box"):
                continue  # the cue that introduces this very box
            if not hedges.joined(self.text, earlier, first):
                if (
                    other != value
                    and hedges.alternatives(self.text, earlier, first)
                    and not self.restates(other, value)
                ):
                    return None
                break
            if not any(self.restates(other, item) for item in items):
                items.insert(0, other)
            first = earlier
        if len(items) == 1:
            return value
        return set_of(items) if self.reader.lists and not hedges.undecided(self.text, first, last.statement) else None

    def _formats(self, claim: Claim, value: Value) -> Iterator[str]:
        statement, box = claim.statement, self._last_box(self.found)
        in_box = self._direct(box) if box and box is not statement else None
        if statement.kind == "box" or (in_box and in_box.value and self.restates(in_box.value, value)):
            yield "boxed"
        line = answer_line(self.text) if claim.rank == Rank.STATED else None
        if line and statement.end > len(self.text.rstrip()) - len(line):
            yield "line"

    def _claims(self) -> Iterator[Claim]:
        """The statements that say something, last first. One that is only told yields to an earlier one."""
        for index in reversed(range(len(self.found))):
            statement = self.found[index]
            if statement.denied and (statement.kind == "box" or not cue("not").at(statement.body)):
                continue
            reading = self._direct(statement)
            if reading and (statement.kind == "box" or (reading.sure and not self._opens_working(statement, reading))):
                yield Claim(statement, reading, Rank.STATED)
            elif statement.kind in ("label", "phrase") and not statement.denied:
                unsure = reading if reading and not reading.sure else None
                if told := self._told(statement, unsure, self.found[:index]):
                    yield Claim(statement, told, Rank.TOLD)

    def _direct(self, statement: Statement) -> Reading | None:
        body, reader = statement.body, self.reader
        if isinstance(reader, Literals) and statement.kind == "phrase":
            body = body.removesuffix(".")  # the sentence's own
        reading = reader.enclosed(body) if statement.kind == "box" else reader.leading(body)
        if len(body) > WINDOW and (statement.kind == "box" or (reading and reading.end >= WINDOW)):
            raise StepError(Fault(f"the answer {TOO_LONG}", runaway=True))
        if statement.kind != "box":
            return reading
        if reading is None:  # words around a number, or what is no answer of this kind
            return (
                conclusion(body.replace("‹", " ").replace("›", " "), reader, self.restates, may_break_off=False)
                or NO_VALUE
                if isinstance(reader, Numbers)
                else None
            )
        rest = body[reading.end :]
        if rest and reading.value and hedges.rival_after(reading.value, rest, reader, self.restates):
            return NO_VALUE
        word = self.text[statement.end : statement.end + 30].lstrip("⟫* ").partition(" ")[0].rstrip(",;")
        if word[:1].isalpha() and isinstance(value := reading.value, Formula) and not value.unit and word != "in":
            return reading._replace(value=replace(value, unit=measure(word)))
        return reading

    def _opens_working(self, statement: Statement, reading: Reading) -> bool:
        """Whether the value after a label is only the start of the working: "Answer: 4 cars have 4 tyres each"."""
        rest = statement.body[reading.end :]
        if statement.kind != "label" or not any(map(str.isalnum, rest)):
            return False
        if _FIRST_ITEM.match(self.text[statement.body_start :][:WINDOW]) or (
            reading.value is None and cue("so").at(rest)
        ):
            return True
        if isinstance(self.reader, Options):
            return rest.lstrip(" *")[:1].islower() and bool(cue("rejection").at(rest)) and is_dismissed(rest, 0)
        if not isinstance(self.reader, Formulas):
            return False
        clause = rest[: match.start()] if (match := _CLAUSE_END.search(rest)) else rest
        clause = clause[: reason.start()] if (reason := cue("reason").within(clause)) else clause
        verb = cue("verb").within(clause)
        is_item = statement.body.startswith("1. ") and "\n" in self.text[statement.start : statement.body_start]
        goes_on = cue("so").within(rest) or self._concludes()
        return bool(
            ((is_item or len(clause.split()) > 2) and goes_on) or (verb and self.reader.mentions(clause[verb.end() :]))
        )

    def _told(self, statement: Statement, unsure: Reading | None, earlier: list[Statement]) -> Reading | None:
        """Read a cue that prose follows, as in "Answer: she has 5 left" or "this answer is consistent with step 2"."""
        text, body = self.text, statement.body
        is_label = statement.kind == "label" or cue("final").before(text, statement.start)
        if cue("refusal").at(body) and (is_label or not earlier or not unsure):
            return unsure or NO_VALUE
        box = self._last_box(earlier)
        if (earlier and not is_label) or (box and not hedges.corrected(text, box, statement) and self._direct(box)):
            return None
        if unsure:
            return unsure
        is_heading = "\n" in text[statement.start : statement.body_start]
        # s1 is made to start with "Final Answer:", and may then work through the problem first.
        is_opening = statement.start <= len("Final ")
        is_preface = is_opening and self._concludes()
        prose = text[statement.body_start :] if is_heading or is_preface else body
        is_last = not text[statement.body_start + len(prose) :].strip()  # only then can it have been cut off
        is_working = self.uncut is not None and (is_opening or is_heading or is_last)
        if not is_working and (reading := conclusion(prose, self.reader, self.restates, may_break_off=is_last)):
            return reading._replace(end=len(prose if is_preface else body))
        return NO_VALUE if earlier and not box else None

    def _concludes(self) -> bool:
        """Whether the last sentence draws a conclusion, and names it."""
        return any(cue("so").at(last) and self.reader.mentions(last[:WINDOW]) for last in sentences_of(self.text)[-1:])

    def _concluded(self, prose: str) -> Value | None:
        reading = conclusion(prose, self.reader, self.restates) if self.uncut is None else None
        if reading and reading.end > WINDOW:
            raise StepError(Fault(f"the answer {TOO_LONG}", runaway=True))
        return reading.value if reading else None

    def _denies(self, found: list[Statement], value: Value) -> bool:
        readings = (self.reader.leading(each.body[cue("not").at(each.body) :].strip()) for each in found if each.denied)
        return any(reading and reading.value and reading.value.text == value.text for reading in readings)

    def _last_box(self, found: list[Statement]) -> Statement | None:
        return next((box for box in reversed(found) if box.kind == "box" and not box.denied), None)

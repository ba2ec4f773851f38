"""Decides which of the things that a response says is its final answer."""

import re
from collections.abc import Iterator

from acts_ray.grading import cuts, endings, hedges
from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.statements import Statement, answer_line, statements, without_negation
from acts_ray.grading.text import WINDOW, after_thinking, plain

_NEXT_PROBLEM = re.compile(r"\n[#* ]{0,6}(?:Q|Question|Problem|Human|User)(?: \d{1,3})?\*{0,2}:")
_REFUSAL = re.compile(
    r"\W*(?:I (?:do not|don't|can ?not|can't|am not|am un)|none\b|neither\b|n/a|un(?:known|clear|sure|determined)"
    r"|(?:it )?(?:can ?not|can't|couldn't)|no (?:idea|solution|answer)|impossible|(?:somewhere )?between\b)",
    re.I,
)
_UNIT = re.compile(r"(?:[$ *]|\\\))*(?!or\b|and\b)([a-z]+)")
_LABEL_IN_BOX = re.compile(r"^(\s*(?:\\text\w*\{)?)(?:final )?answer ?: ?", re.I)


def extract(response: str, grader: Grader, cut_off: bool = False) -> tuple[str | None, bool]:
    """The final answer, if there is one, and whether it came in the format that the prompt asked for.

    In a response that a budget has cut off, only a complete statement counts.
    """
    reply = after_thinking(response) or ""
    turn = endings.first_turn(reply)
    cut_off = cut_off and reply.endswith(turn)  # otherwise the model had ended its turn before the cut
    whole = plain(turn)
    text = endings.without_broken_repeat(whole)
    found = statements(text)
    # A model with demonstrations often goes on to invent a further problem, and answers that too.
    if found and (problem := _NEXT_PROBLEM.search(text, found[0].end)):
        text = text[: problem.start()]
        found = statements(text)
    if cut_off:
        found = [statement for statement in found if cuts.is_complete(statement, whole, grader)]
    stated = _last_stated(text, found, grader, cut_off)
    if stated is None:
        reading = None if cut_off else endings.conclusion(text, grader)
        answer = reading.answer if reading else None
        return (None if answer in _denied(found, grader) else answer), False
    answer, statement = stated
    if answer is None or statement is None:
        return answer, False
    if grader.rubric.format == "line":
        line = answer_line(text) if text == whole else None
        return answer, bool(line and statement.end > len(text.rstrip()) - len(line) and _direct(statement, grader))
    box = _last_box(found)
    in_box = _direct(box, grader) if box and box is not statement else None
    return answer, statement.kind == "box" or bool(in_box and in_box.answer and grader.same(answer, in_box.answer))


def _last_stated(
    text: str, found: list[Statement], grader: Grader, cut_off: bool
) -> tuple[str | None, Statement | None] | None:
    """None if nothing is stated. The answer is None if what is stated last is a hedge or is taken back."""
    readings = _readings(text, found, grader, cut_off)
    statement, reading = next(readings, (None, NO_ANSWER))
    if statement is None:
        return None
    later = found[found.index(statement) + 1 :]
    if reading.answer is None or (later and reading.answer in _denied(later, grader)):
        return None, None
    following = text[statement.end if statement.kind == "box" else statement.body_start + reading.end :]
    following = following if following.strip(" $.*\n") else ""  # most responses end here
    if following and (rest := hedges.after_retraction(following)) is not None:
        concluded = None if cut_off else endings.conclusion(rest, grader)
        return (concluded or NO_ANSWER).answer, None
    items, first = [reading.answer], statement
    for earlier, other in readings:
        if other.answer is None or (earlier.end > first.start >= earlier.body_start and first.kind == "box"):
            continue  # the cue that introduces this very box
        if hedges.joined(text, earlier, first):
            if not any(grader.same(item, other.answer) for item in items):
                items.insert(0, other.answer)
            first = earlier
            continue
        if hedges.alternatives(text, earlier, first) and not grader.restates(other, reading):
            return None, None
        break
    if len(items) > 1:
        is_list = grader.lists and not hedges.undecided(text, first, statement)
        return (", ".join(items), statement) if is_list else (None, None)
    if following and hedges.rival_after(reading, following, grader):
        return None, None
    if statement.kind == "box" and hedges.rival_before(reading, text[: statement.start][-60:], grader):
        return None, None
    return reading.answer, statement


def _readings(text: str, found: list[Statement], grader: Grader, cut_off: bool) -> Iterator[tuple[Statement, Reading]]:
    """The statements that say something, last first."""
    for index in reversed(range(len(found))):
        statement = found[index]
        reading = _direct(statement, grader)
        if statement.kind == "box":
            if reading and not statement.denied:
                yield statement, _with_unit(reading, text[statement.end : statement.end + 40])
        elif statement.denied and not (reading and without_negation(statement.body) != statement.body):
            continue
        elif (reading and reading.sure) or (
            statement.kind != "aside"
            and (reading := _indirect(text, statement, reading, found[:index], grader, cut_off))
        ):
            yield statement, reading


def _direct(statement: Statement, grader: Grader) -> Reading | None:
    if statement.kind != "box":
        return grader.leading(statement.body)
    if len(statement.body) > WINDOW:
        return NO_ANSWER
    body = _LABEL_IN_BOX.sub(r"\1", statement.body).strip()
    reading = grader.boxed(body)
    return (
        NO_ANSWER
        if reading and reading.answer and hedges.rival_after(reading, body[reading.end :], grader)
        else reading
    )


def _indirect(
    text: str, statement: Statement, unsure: Reading | None, earlier: list[Statement], grader: Grader, cut_off: bool
) -> Reading | None:
    """Read a cue that prose follows, as in "Answer: she has 5 left" or "this answer is consistent with step 2"."""
    is_label = statement.kind == "label" or text[max(statement.start - 6, 0) : statement.start].lower() == "final "
    if _REFUSAL.match(statement.body) and (is_label or not earlier or not unsure):
        return unsure or NO_ANSWER
    if earlier and not is_label:
        return None
    box = _last_box(earlier)
    if box and (grader.lists or re.search(rf"(?<![\w.]){re.escape(box.body.strip()[:80])}(?!\w)", statement.body)):
        return None  # it retells the box
    if unsure:
        return unsure
    is_heading = "\n" in text[statement.start : statement.body_start]
    # s1 is made to start with "Final Answer:", and may then work through the problem first.
    is_opening = statement.start <= len("Final ")
    is_preface = is_opening and endings.concludes(text)
    prose = text[statement.body_start :] if is_heading or is_preface else statement.body
    is_last = not text[statement.body_start + len(prose) :].strip()  # only then can it have been cut off
    is_working = cut_off and (is_opening or is_heading or is_last)  # its last result may be only a step
    if not is_working and (reading := endings.conclusion(prose, grader) if is_last else grader.unstated(prose)):
        return reading._replace(end=len(prose if is_preface else statement.body))
    return NO_ANSWER if earlier and not box else None


def _last_box(found: list[Statement]) -> Statement | None:
    return next((box for box in reversed(found) if box.kind == "box" and not box.denied), None)


def _with_unit(reading: Reading, following: str) -> Reading:
    word = None if reading.unit else _UNIT.match(following)
    return reading._replace(unit=word[1]) if word else reading


def _denied(found: list[Statement], grader: Grader) -> set[str | None]:
    readings = (grader.leading(without_negation(statement.body)) for statement in found if statement.denied)
    return {reading.answer for reading in readings if reading}

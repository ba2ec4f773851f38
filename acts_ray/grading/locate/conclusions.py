"""Finds what prose concludes, where nothing is stated: of the values that it mentions, the one that it asserts."""

import re
from collections.abc import Callable

from acts_ray.grading.clean.text import WINDOW, sentences_of
from acts_ray.grading.cues import cue
from acts_ray.grading.locate import endings, hedges
from acts_ray.grading.locate.hedges import Same
from acts_ray.grading.parse.labels import AnyLabel, Labels
from acts_ray.grading.parse.options import Options
from acts_ray.grading.parse.quantities import Formulas, Numbers
from acts_ray.grading.parse.spans import Literals, Spans
from acts_ray.grading.parse.values import NO_VALUE, Chain, Number, Reader, Reading, Value

_LISTED = re.compile(r"^[ *-]{0,6}\(?([A-Za-z]|\d\d?)[).:]", re.M)
_CLAUSE = re.compile(r"(?:(?!\(\w\))[^,;]){0,60}")
_OPENING = re.compile(r"\W{0,3}[A-Za-z]{2,12}\W{0,3}(?=[,.!] )|.{0,200}")


def conclusion(prose: str, reader: Reader, restates: Same, may_break_off: bool = True) -> Reading | None:
    """If the prose breaks off, its last result is only a step on the way."""
    prose, concluded = prose.strip(), _CONCLUDERS[type(reader)]
    sentences = sentences_of(prose)
    if len(sentences) > 1 and cue("explanation").at(sentences[1]):
        first = reader.leading(sentences[0][:WINDOW])
        if first and first.sure and _is_all(first, sentences[0]) and prose.startswith(sentences[0]):
            return first
    if not (may_break_off and sentences) or isinstance(reader, Literals):
        return concluded(prose, reader, restates)
    last = sentences[-1][-WINDOW:]
    goes_on = len(sentences) > 1 and last[-1].isalnum() and cue("onward").at(last.lstrip("#- "))
    if not (endings.breaks_off(sentences) or (goes_on and not concluded(last, reader, restates))):
        return concluded(prose, reader, restates)
    if len(sentences) > 1 and cue("afterthought").within(last):
        return concluded(prose.removesuffix(last), reader, restates)
    # The answer may have come first, and only its explanation have been cut off.
    opening = match[0] if (match := _OPENING.match(prose)) else ""
    reading = None if "=" in opening or "{" in opening else reader.leading(opening)
    return reading if reading and reading.sure and _is_all(reading, opening) else None


def is_dismissed(text: str, end: int) -> bool:
    """Whether the clause that a value opens goes on to reject it: "A is wrong"."""
    clause = match[0] if (match := _CLAUSE.match(text, end)) else ""
    return bool(cue("dismissed").within(clause)) and not cue("praised").at(clause)


def _quantity(prose: str, reader: Reader, restates: Same) -> Reading | None:
    """The last sentence with a number decides. Numbers in words count only where there are no digits."""
    spelled = None
    for sentence in _last_sentences(prose):
        mentions = [each for each in reader.mentions(sentence) if not cue("rejected").before(sentence, each.start)]
        if written := [each for each in mentions if each.sure]:
            return _subject(sentence, written, reader, restates)
        spelled = spelled or (_subject(sentence, mentions, reader, restates) if mentions else None)
    whole = None if spelled else reader.leading(prose[:WINDOW])
    return whole if whole and _is_all(whole, prose) else spelled


def _subject(sentence: str, mentions: list[Reading], reader: Reader, restates: Same) -> Reading:
    """Of a sentence's values, the one that it is about."""
    main_end = _main_clause_end(sentence, mentions[0].end, "reason")

    def rank(mention: Reading) -> tuple[bool, ...]:
        before = sentence[: mention.start]
        is_incidental = cue("circumstance").before(before) or (
            before.endswith(" of ") and type(mention.value) is not Number
        )
        return (
            bool(cue("named").at(sentence, mention.end)),
            before.endswith("**") and "**" in sentence[mention.end :],
            mention.start < main_end,
            not hedges.is_bound(before),
            not is_incidental or sentence[mention.start] in "$€£" or cue("result").before(before),
        )

    best = max(reversed(mentions), key=rank) if len(mentions) > 1 else mentions[0]
    if best.value is None or hedges.only_offers(sentence) or hedges.is_bound(sentence[: best.start]):
        return NO_VALUE
    index = mentions.index(best)
    for each in mentions[max(index - 1, 0) : index + 1]:
        following = sentence[each.end :]
        if (
            each.value
            and not isinstance(each.value, Chain)
            and hedges.rival_after(each.value, following, reader, restates)
        ):
            return NO_VALUE
    return NO_VALUE if cue("between").within(sentence[: best.start][-40:]) and index else best._replace(sure=True)


def _name(prose: str, reader: Reader, restates: Same) -> Reading | None:
    """An option or a label that is praised, or that opens or closes the reply, or that a last sentence asserts."""
    sentences = [(sentence, reader.mentions(sentence)) for sentence in _last_sentences(prose)]
    praised = [
        (sentence, mentions, index)
        for sentence, mentions in sentences
        for index, each in enumerate(mentions)
        if cue("praised").at(sentence, each.end) and not _is_supposed(sentence, each)
    ]
    if praised:
        sentence, mentions, index = praised[0]
        link = sentence[mentions[index - 1].end : mentions[index].start] if index else ""
        is_hedge = len(link) < 15 and (cue("offer").within(link) or cue("and").within(link))
        return NO_VALUE if is_hedge or len({each[at].value for _, each, at in praised}) > 1 else mentions[index]
    lines = [line[:500] for line in prose.split("\n") if line.strip()] or [""]
    is_list = isinstance(reader, Options) and len({key for key in _LISTED.findall(prose) if reader.gold(key)}) > 1
    closing, opening = (_opener(line, reader, restates, is_list) for line in (lines[-1], lines[0]))
    if (
        closing
        and (len(lines) > 1 or closing.value is None)
        and (isinstance(reader, Options) or _is_all(closing, lines[-1]))
    ):
        return closing
    for sentence, mentions in sentences[: 1 if is_list else 3]:
        # "Yes. Both claims are..." has given its answer; only a stated conclusion replaces it.
        counts = not opening or len(sentence) < 12 or any(cue(role).at(sentence) for role in ("so", "correction"))
        if counts and not (is_list and _LISTED.match(lines[-1])) and (found := _asserted(sentence, mentions, reader)):
            return found
    return opening


def _opener(line: str, reader: Reader, restates: Same, is_list: bool) -> Reading | None:
    """The value that a line starts with, unless that is the subject of a sentence or an item of a list."""
    reading = reader.leading(line)
    if not (reading and reading.value and reading.sure) or cue("not").at(line):
        return None
    rest = line[reading.end :]
    if hedges.rival_after(reading.value, rest, reader, restates):
        return NO_VALUE
    if _is_all(reading, line):
        return reading
    is_subject = line[reading.end - 1] != ")" and rest.lstrip(" *")[0].isalpha() and not cue("because").at(rest)
    is_rejected = isinstance(reader, Options) and is_dismissed(line, reading.end)
    return None if is_list or is_subject or is_rejected or isinstance(reader, AnyLabel) else reading


def _asserted(sentence: str, mentions: list[Reading], reader: Reader) -> Reading | None:
    main_end = _main_clause_end(sentence, mentions[0].end, "because") if mentions else 0
    found: list[tuple[int, Value | None]] = []
    previous = 0
    for each in mentions:
        before, previous = sentence[previous : each.start].rpartition(",")[2], each.end
        if each.value is None or each.start > main_end or _is_supposed(sentence, each):
            continue
        if isinstance(reader, Options):
            is_out = cue("rejected").before(before) or is_dismissed(sentence, each.end)
            found += [] if is_out else [(each.start, each.value)]
        elif cue("denied").before(before):
            found.append((each.start, reader.opposite(each.value) if cue("not").before(before) else None))
        else:
            found.append((each.start, each.value))
    affirmed = [(start, value) for start, value in found if value]
    if not affirmed:
        return NO_VALUE if found else None
    start, value = affirmed[-1]
    # "True or False is True" works something out; "true or false" does not choose.
    is_result = cue("result").before(sentence, start) and not cue("result").before(sentence, affirmed[0][0])
    is_chosen = (
        len({value for _, value in affirmed}) == 1
        or is_result
        or (isinstance(reader, Labels) and cue("result").before(sentence, start))
    )
    return Reading(value) if is_chosen and not cue("partly").before(sentence, start) else NO_VALUE


def _last_line(prose: str, reader: Reader, restates: Same) -> Reading | None:
    line = next((line.strip() for line in reversed(prose.splitlines()) if line.strip("` ")), "")[: WINDOW + 1]
    pieces = line.split("**")
    if len(pieces) == 3 and not pieces[1].endswith(":") and not (cue("or").within(line) or cue("not").within(line)):
        line = pieces[1]
    return reader.leading(line)


_CONCLUDERS: dict[type[Reader], Callable[[str, Reader, Same], Reading | None]] = {
    Numbers: _quantity,
    Formulas: _quantity,
    Options: _name,
    Labels: _name,
    AnyLabel: _name,
    Spans: _last_line,
    Literals: lambda prose, reader, restates: reader.leading(prose[: WINDOW + 1]),
}


def _last_sentences(prose: str) -> list[str]:
    """The closing sentences that assert something, last first."""
    return [one for one in reversed(sentences_of(prose)) if len(one) <= WINDOW and not one.endswith("?")][:40]


def _main_clause_end(sentence: str, start: int, role: str) -> int:
    """Where the reason or the aside begins that follows a sentence's first value, unless a result follows that."""
    rest = sentence[start:]
    reason = cue(role).within(rest)
    end = min(reason.start() if reason else len(rest), (rest + " (").index(" (") if role == "reason" else len(rest))
    return len(sentence) if cue("so").within(rest[end:]) else start + end


def _is_supposed(sentence: str, mention: Reading) -> bool:
    return bool(cue("condition").within(sentence[: mention.start][-80:].replace(";", ",").rpartition(",")[2]))


def _is_all(reading: Reading, text: str) -> bool:
    return not any(map(str.isalnum, text[reading.end :]))

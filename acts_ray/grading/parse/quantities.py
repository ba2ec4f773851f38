"""The readers of `number` and `math`: they find where a number or a formula ends in prose, and give it a type."""

import re
from dataclasses import replace

from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import skip
from acts_ray.grading.cues import cue
from acts_ray.grading.parse.formulas import FUNCTIONS, set_of, unknowns, value_of
from acts_ray.grading.parse.numerals import NUMERAL, WORDS, as_number, measure, number_of
from acts_ray.grading.parse.values import (
    NO_VALUE,
    Chain,
    Formula,
    Name,
    Number,
    Reader,
    Reading,
    Set,
    Value,
    either,
    readings_of,
)

_LEAD = re.compile(rf"(?:[\s*_`\"':,~≈=]|\\approx|{cue('filler').source}){{0,30}}", re.I)
_ENCLOSED = re.compile(r"⟪[^⟪⟫]*⟫|⟦[^⟦⟧]*⟧")
_PIECE = re.compile(
    rf"""(?P<space>\ ?)(?:
      (?P<operator>[-+/×÷·^=<>≤≥≠≈≡±∪∈_&]|(?<=\d)\*\*(?=\d)|(?<!\*)\*(?!\*)|(?<=\d\ )x(?=\ \$?\d)|(?<=\d):(?=\d)
        |(?<=\d\ ):(?=\ \d)|\\(?:times|cdot|div|pm|[lgn]e|cup|cap|in|approx|equiv)(?![a-z])|!(?=\ ?[-+=/*×·\\]))
    | (?P<digits>[$€£]?\.?\d+(?:[.,]\d+)*(?:\.(?=\\ov))?) | (?P<open>[(\[{{]|\\\{{) | (?P<close>[)\]}}]|\\\}})
    | (?P<macro>\\begin\{{.*?\\end\{{\w+\}}|\\[a-zA-Z]+|(?:{FUNCTIONS})(?![a-z])|[π∞√∛∜∅θ%°|]|‹[^‹›]*›)
    | (?P<letters>(?![aAI]\ [a-z]{{2}})[a-zA-Z]{{1,2}}(?![a-zA-Z'])) | (?P<comma>[,:]))""",
    re.X,
)
_OPERATOR = re.compile(r" ?(?:[+/×÷·^=<>≤≥≠≈]|\*(?= ?[\w(])|\\(?:times|cdot)|- )|-(?=[\d\\(])")
_START = re.compile(
    rf"[⟪⟦‹\\(\[π√∛∜∞±]|(?<![a-zA-Z\d.^_/])(?:(?<!\))-|[$€£¥₹]|\.?\d|[a-zA-Z]{{1,2}}(?= ?[-+*/^=<>(_\\])"
    rf"|(?i:{'|'.join(WORDS)}|negative|minus|a(?= dozen| hundred)|{FUNCTIONS})(?![a-z]))"
)
_UNIT = re.compile(r"[ *]{0,3}(?!in [a-z])([a-zA-Z]+(?:(?: per |/)[a-z]+)?)")
# From a value on, the rest of a sum with words in it: "40 apples + 2 apples =", "25% of 168, which is".
_SUM = re.compile(
    rf"(?: ?[a-z/]{{1,15}}){{0,2}}?\)? ?(?:[-+*/×÷·]|x(?= \d)|{cue('operator').source}(?= \$?\d))"
    rf"(?:[^=,;.\n]|[,.]\d){{1,120}}?(?:=|,? {cue('equals').source}(?= \$?\d))"
)
_LINK = re.compile(rf" ?(?:,? ?(?P<or>{cue('or').source}) ?|,? ?{cue('and').source} ?|, ?)")
_WORDS = re.compile(r"([^\W\d_]+(?: [^\W\d_]+){0,2}?)[*\"]*(?=[.,;!]| or | because | since |$)")


class Formulas(Reader):
    expects = "a formula"
    lists = True

    def enclosed(self, text: str) -> Reading | None:
        value = value_of(text)
        return Reading(value, 0, len(text)) if value else None

    def gold(self, text: str) -> Value | None:
        return super().gold(text[text.rindex("⟦") : text.rindex("⟧")] if "⟦" in text else text)

    def leading(self, text: str) -> Reading | None:
        start = skip(_LEAD, text)
        reading = self._at(text, start) or (self._at(text, start + 1) if text.startswith(("(", "["), start) else None)
        if reading is None:
            words = _WORDS.match(text, start) if self.lists else None
            return Reading(value_of(f"‹{words[1]}›"), start, words.end(), sure=False) if words else None
        return self._listed(text, reading)

    def mentions(self, sentence: str) -> list[Reading]:
        found: list[Reading] = []
        position = 0
        while len(found) < 100 and (start := _START.search(sentence, position)):
            reading = self._at(sentence, start.start(), in_prose=True)
            written = unmarked(sentence[start.start() : reading.end]).strip("()") if reading else ""
            is_word = written.isalpha() and (len(written) < 3 or written.lower() == "one") and written != "π"
            if reading and not (is_word and len(sentence) > len(written) + 3):
                reading = self._listed(sentence, reading, in_prose=True)
                found.append(
                    reading._replace(sure=not written.replace("-", "").replace(" ", "").isalpha() or "⟪" in start[0])
                )
            position = max(reading.end if reading else 0, start.end())
        return found

    def _listed(self, text: str, reading: Reading, in_prose: bool = False) -> Reading:
        """With the values that are listed after it."""
        items = [reading.value] if reading.value and self.lists else []
        while 0 < len(items) < 50 and (link := _LINK.match(text, reading.end)):
            item = self._at(text, link.end(), in_prose)
            # "5, and x is odd" is no list; "2 or 9" is a hedge, unless both are values of a variable.
            if not (item and item.value) or (link["or"] and not isinstance(item.value, Chain)):
                break
            if text[item.end :][:3].strip().isalpha() and not _LINK.match(text, item.end):
                break
            items.append(item.value)
            reading = reading._replace(end=item.end)
        if len(items) > 1 and all(isinstance(item, Chain) and not item.result for item in items):
            return reading._replace(value=value_of(text[reading.start : reading.end]))  # conditions, joined
        return reading._replace(value=set_of(items)) if len(items) > 1 else reading

    def _at(self, text: str, start: int, in_prose: bool = False) -> Reading | None:
        reading = self._single(text, start, in_prose)
        for _ in range(20):  # through a sum to its result
            worked = _SUM.match(text, reading.end) if reading and reading.value else None
            if not (worked and (result := self._single(text, skip(_LEAD, text, worked.end()), in_prose))):
                break
            reading = result._replace(start=start)
        if reading is None or not isinstance(number := reading.value, Formula):
            return reading
        operator = cue("operator").at(text, reading.end)
        is_operand = operator and text[operator + 1 :][:1].isdigit() and not text.endswith("of", 0, operator)
        if (part := cue("part").at(text, reading.end)) or is_operand:
            return reading._replace(value=None, end=max(operator, part))
        unit = _UNIT.match(text, reading.end)
        return reading._replace(value=replace(number, unit=names)) if unit and (names := measure(unit[1])) else reading

    def _single(self, text: str, start: int, in_prose: bool) -> Reading | None:
        enclosed = _ENCLOSED.match(text, start)
        end = enclosed.end() if enclosed else _formula_end(text, start)
        numeral = None if enclosed else NUMERAL.match(text, start)
        if numeral and numeral.end() >= end and not (self.lists and "," in numeral[0]):
            if numeral["words"] and text.startswith((" of ", " that ", " which "), numeral.end()):
                return None
            return Reading(number_of(numeral), start, numeral.end())
        if numeral and (short := self._abbreviated(text, numeral, end)):
            return Reading(short, start, end)
        end = max(end, numeral.end() if numeral else 0)
        low, _, high = text[start:end].partition("-")
        if low.isdigit() and high.isdigit() and len(low) < 10 and float(low) < float(high):  # a range
            return Reading(None, start, end)
        reading = self._formula(text[start:end], in_prose) if end > start else None
        return reading._replace(start=start, end=end) if reading else None

    def _formula(self, text: str, in_prose: bool) -> Reading | None:
        value = value_of(text)
        return Reading(_worked_out(value) if in_prose else value) if value else None

    def _abbreviated(self, text: str, numeral: re.Match[str], end: int) -> Value | None:
        """A number with one letter after it. In `math` that letter is a factor, unless it is a K."""
        letter, number = text[numeral.end() : end], number_of(numeral, text[numeral.end() : end])
        if (
            not number
            or len(letter) != 1
            or not letter.isalpha()
            or letter in "ijnxyzπ"
            or (self.lists and letter != "K")
        ):
            return None
        scale = {"k": "thousand", "K": "thousand", "M": "million", "B": "billion"}.get(letter)
        if not scale or not (scaled := as_number(f"{numeral[0]} {scale}")) or cue("temperature").within(text[-300:]):
            return number
        return scaled if numeral["currency"] or letter == "k" else either(number, scaled)


class Numbers(Formulas):
    """One value: a list is a hedge, and an equation stands for its result."""

    expects = "a number"
    lists = False

    def gold(self, text: str) -> Value | None:
        value = super().gold(text)
        return value if value and isinstance(readings_of(value)[0], Number) and "=" not in text else None

    def enclosed(self, text: str) -> Reading | None:
        if text.isascii() and text.isdigit():  # most are
            return Reading(value_of(text), 0, len(text))
        numeral = NUMERAL.match(text)
        if numeral and numeral.end() + 1 == len(text) and (short := self._abbreviated(text, numeral, len(text))):
            return Reading(short, 0, len(text))
        return self._one(value_of(text), len(text))

    def _formula(self, text: str, in_prose: bool) -> Reading | None:
        value = value_of(text) if "π" in text or r"\pi" in text or any(map(str.isdigit, text)) else None
        return self._one(_worked_out(value) if value else None, 0)

    def _one(self, value: Value | None, end: int) -> Reading | None:
        if isinstance(value, Chain):
            return self._one(value.result, end) or NO_VALUE
        if value is None or isinstance(value, Name) or (type(value) is Formula and "‹" in value.text):
            return None
        single = [reading for reading in readings_of(value) if not isinstance(reading, Set)]
        return Reading(either(*single) if single else None, 0, end)


def _worked_out(value: Value) -> Value:
    """In prose, "the side is 2a = 16" works a value out; "the line is 2x + y = 7" does not."""
    if not isinstance(value, Chain) or value.result or set(value.relations) != {"="}:
        return value
    is_coordinates = any(unknowns(term.text) & set("xyz") for term in value.terms[:-1])
    return value if is_coordinates or unknowns(value.terms[-1].text) else value.terms[-1]


def _formula_end(text: str, start: int) -> int:
    """Where a formula without delimiters ends: after its last operand outside brackets."""
    end = position = start
    depth, previous, last = 0, "operator", ""
    while position - start < 600 and (piece := _PIECE.match(text, position)):
        kind, sign, position = str(piece.lastgroup), piece[0].lstrip(), piece.end()
        if kind in ("close", "comma") and not depth:
            break
        if piece["space"] and not depth:
            leads_on = _OPERATOR.match(text, position)
            is_word = previous == "letters" and (len(last) == 2 or last in "aAI")
            if kind == "operator":
                joins = sign != "-" or text[position : position + 1] == " " or not is_word
            elif previous == "operator":
                joins = kind != "letters" or len(sign) == 1 or bool(leads_on) or not text[position:][:2].strip(". ")
            elif previous == "macro" and last[0] not in "%°‹π∞":
                joins = kind != "letters" or len(sign) == 1 or bool(leads_on)
            else:
                is_argument = text[start] == "\\" and len(sign) == 1 and position == len(text)  # as in \sin^2 y
                joins = not is_word and (kind == "macro" or (kind == "letters" and bool(leads_on or is_argument)))
            if not joins:
                break
        if kind == "open":
            depth += 1
        elif kind == "close":
            depth -= 1
        if not depth and kind != "operator":
            end = position
        previous, last = kind, sign
    return end

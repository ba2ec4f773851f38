"""The `number` grader: one value, in whatever notation and with whatever unit."""

import re
from collections.abc import Iterator

from acts_ray.grading import hedges
from acts_ray.grading.equations import ends_in_left_side, unsolved
from acts_ray.grading.formulas import converted, same_formula
from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.latex import split_unit, tidy
from acts_ray.grading.numerals import NUMERAL, as_number, canonical
from acts_ray.grading.text import last_sentences, skip, unwrapped

FILLER = (
    r"(?:[\s*_`\"':,~≈=]|\b(?:about|approximately|approx\.?|around|roughly|exactly|just|simply|either|therefore|thus"
    r"|equal to|probably|likely|maybe|perhaps|actually|indeed|clearly|still|only|a total of)(?= ))"
)
_LEAD = re.compile(
    rf"(?:{FILLER}|\\[(\[]|\\(?:approx|text\w*\{{|math\w*\{{|boxed\{{)|[(\[]|\$(?![\d.])|[a-z](?:_\w)? ?[=≈]){{0,30}}",
    re.I,
)
_SPELLED_OPERATOR = r"(?:plus|minus|times|divided by|multiplied by)(?= \$?\d)"
_OPERATOR = rf"(?:[-+*/×÷·^]|{_SPELLED_OPERATOR}|x(?= ?\d)|\\(?:times|cdot|div|pm)|±)"
_GOES_ON = re.compile(
    rf"\)?(?:(?<!\*) ?{_OPERATOR} ?(?:[\d({{]|\\?\$\d|\\[a-z])|\*\*\d|[:,]\d|\.\d|!(?= ?[=/])|[ijxyn]\b|_\{{?\d"
    r"| ?(?:\\(?:sqrt|pi|[dt]?frac|binom|overline|ln|log|sin|cos)|[π√]|pi\b|sqrt)|\.\\overline)"
)
_FORMULA = re.compile(r"(?:\\[a-zA-Z]+|sqrt|pi\b|[a-z](?![a-z'])|[,.](?=[\d\\])|[-+*/×÷·^±!π√\d(){}:_ ])+")
_SUM = re.compile(
    rf"(?: ?[a-z/]{{1,15}}){{0,2}}?\)? ?(?:(?P<operator>{_OPERATOR}|of(?= \$?\d))(?:[^=,;.\n]|[,.]\d){{1,120}}?)?"
    r"(?:=(?!=)|(?(operator),? (?:which )?(?:is|equals|gives) (?=\$?\d)|(?!)))",
    re.I,
)
_UNIT = re.compile(r"[ *]{0,3}(?!or\b|and\b)([a-zA-Z]+)")
_NOT_WHOLE = re.compile(
    rf"[ -](?:half|halves|thirds?|quarters? of|fourths?|fifths?|and a half|squared|cubed|{_SPELLED_OPERATOR})\b"
    r"|(?<=[a-z]) point\b"
)
_MENTION = re.compile(
    rf"(?<![A-Za-z\d.^_/])(?<!\^\{{)(?<!sqrt\{{)(?<!√)(?!(?<=\))-)(?:{NUMERAL.pattern})", NUMERAL.flags
)
_RULED_OUT = re.compile(
    r"(?:\bnot|n't|\bnever|\bthan|instead of|\bstep)(?: (?:be|equal|equal to|have))? [$*(]{0,3}$", re.I
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:after|before|for|in|over|on|across|among|within|during|from|per|each|every|all|the|these|those|her|his"
    r"|their|page|day|week"
    r"|\d+ [a-z]+ to (?!get|give|obtain|be|equal|find|yield|leave)[a-z]+) $",
    re.I,
)
_REASON = re.compile(r"(?<=\w),? (?:because|since|given|when|if|after|as there|which is|counting|including)\b| \(")
_RANGE = re.compile(r"\bbetween \S{1,20} and $|\d to $", re.I)


class Number(Grader):
    expects = "a number"

    def gold(self, text: str) -> str | None:
        return as_number(text) or as_number(unwrapped(split_unit(tidy(text))[0]))

    def boxed(self, text: str) -> Reading | None:
        if number := as_number(text):
            return Reading(number, len(text))
        value, unit = split_unit(tidy(text))
        if unsolved(value):
            return NO_ANSWER
        value = " ".join(unwrapped(value).split())
        if "," not in value:
            value = value.rpartition("=")[2].strip()
        if number := as_number(value):
            return Reading(number, len(text), unit)
        if re.search(r",|\bor\b", value):
            return NO_ANSWER
        if re.search(
            r"(?<![\\a-zA-Z])[a-zA-Z]{3}|\d ?(?:[^\W\dπ]{2}|[a-df-hk-mst]\b)", value
        ):  # words around the number
            return (self.unstated(value) or NO_ANSWER)._replace(end=len(text))
        return Reading(value, len(text), unit) if value else None

    def leading(self, text: str) -> Reading | None:
        start = skip(_LEAD, text)
        left, sign, _ = text.partition("=")
        if ends_in_left_side(left + sign) and not re.search(r"[a-zA-Z]{2}|[,;]|\. ", left[start:]):
            return None  # an equation, which the rest of the sentence may go on to solve
        numeral = NUMERAL.match(text, start)
        if numeral is None:
            return self._formula(text, start) if text.startswith(("\\", "√", "π"), start) else None
        while equals := _SUM.match(text, numeral.end()):  # through "12 * 13 = 156" to its result
            is_conversion = not equals["operator"] and re.search("[a-z]", equals[0])  # "2 hours = 120 minutes"
            result = NUMERAL.match(text, skip(_LEAD, text, equals.end()))
            if is_conversion or result is None:
                break
            numeral = result
        return self._read(text, numeral)

    def unstated(self, text: str) -> Reading | None:
        sentences = list(last_sentences(text))
        for spelled in (False, True):
            for sentence in sentences:
                if mentions := list(_mentions(sentence, spelled)):
                    return self._conclusion(sentence, mentions)
        return None

    def same(self, gold: str, answer: str) -> bool:
        return same_formula(gold, answer, self.guard)

    def restates(self, first: Reading, second: Reading) -> bool:
        return converted(first, second) or super().restates(first, second)

    def _read(self, text: str, numeral: re.Match[str]) -> Reading | None:
        end = numeral.end()
        if numeral["words"] and re.match(r" (?:of|that|which|where)\b", text[end:]):
            return None
        if _NOT_WHOLE.match(text, end):
            return NO_ANSWER
        if _GOES_ON.match(text, end):
            return self._formula(text, numeral.start())
        if text[end : end + 1] in ("k", "K") and not text[end + 1 : end + 2].isalpha():
            return Reading(as_number(f"{numeral[0]} thousand"), end + 1)
        unit = _UNIT.match(text, end)
        return Reading(canonical(numeral), end, "dollar" if numeral["currency"] else unit[1] if unit else "")

    def _formula(self, text: str, start: int) -> Reading | None:
        formula = _FORMULA.match(text, start + (text[start] == "$"))
        if formula is None:
            return NO_ANSWER
        value = tidy(formula[0].rstrip("*_ ("))
        while value.endswith(("}", ")")) and value.count("}") + value.count(")") > value.count("{") + value.count("("):
            value = value[:-1]
        return Reading(as_number(value) or value, formula.end()) if re.search(r"\d|\\pi", value) else None

    def _conclusion(self, sentence: str, mentions: list[re.Match[str]]) -> Reading | None:
        """Of a sentence's numbers, the one that it is about."""
        if hedges.only_offers(sentence):
            return NO_ANSWER
        reason = _REASON.search(sentence, mentions[0].end())
        main_end = (
            reason.start() if reason and not re.search(r"\b(?:so|thus|hence)\b", sentence[reason.end() :]) else None
        )

        def rank(numeral: re.Match[str]) -> tuple[bool, ...]:
            before = sentence[max(numeral.start() - 30, 0) : numeral.start()]
            return (
                before.rstrip("$").endswith("**") and "**" in sentence[numeral.end() :],
                main_end is None or numeral.start() < main_end,
                not hedges.qualified(sentence[: numeral.start()]),
                bool(numeral["currency"]) or not _CIRCUMSTANCE.search(before),
            )

        best = max(reversed(mentions), key=rank)
        index = mentions.index(best)
        while index and _GOES_ON.match(sentence, mentions[index - 1].end()):  # back to the start of "3 + 4"
            if re.search("[=a-wz]{2}|=", re.sub(r"\\[a-z]+", "", sentence[mentions[index - 1].end() : best.start()])):
                break
            index -= 1
        first = mentions[index]
        reading, before = self._read(sentence, first), sentence[: first.start()]
        if reading is None or reading.answer is None:
            return NO_ANSWER
        if _RANGE.search(before[-40:]) or hedges.qualified(before) or ends_in_left_side(before):
            return NO_ANSWER
        for numeral in mentions[max(index - 1, 0) : index + 1]:
            other = self._read(sentence, numeral)
            is_step = ends_in_left_side(sentence[: numeral.start()])
            if other and other.answer and not is_step and hedges.rival_after(other, sentence[other.end :], self):
                return NO_ANSWER
        return reading


def _mentions(sentence: str, spelled: bool) -> Iterator[re.Match[str]]:
    for numeral in _MENTION.finditer(sentence):
        if bool(numeral["words"]) != spelled or (numeral[0].lower() == "one" and len(sentence) > 4):
            continue
        if not _RULED_OUT.search(sentence[max(numeral.start() - 30, 0) : numeral.start()]):
            yield numeral

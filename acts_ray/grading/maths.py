"""The `math` grader: numbers, formulas, equations, intervals, tuples, lists of solutions and short words."""

import re

from acts_ray.grading import hedges
from acts_ray.grading.equations import unsolved
from acts_ray.grading.formulas import converted, same_formula
from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.guard import Guard
from acts_ray.grading.latex import FUNCTIONS, split_unit, tidy
from acts_ray.grading.number import FILLER, Number
from acts_ray.grading.numerals import as_number
from acts_ray.grading.records import Rubric
from acts_ray.grading.statements import boxes
from acts_ray.grading.text import last_sentences, skip

_LEAD = re.compile(rf"{FILLER}{{0,30}}", re.I)
# A dollar sign that a digit follows opens a price; it closes nothing.
_DELIMITED = re.compile(
    r"\$\$([^$]{1,600})\$\$|(?<!\\)\$((?:\\.|[^$\\]){1,600})\$(?!\d)|\\\((.{1,600}?)\\\)|\\\[(.{1,600}?)\\\]", re.S
)
_BARE = re.compile(
    rf"(?:\\(?:text\w*|mbox|mathrm|begin|end)\{{[^{{}}]*\}}|\\[a-zA-Z]+|\\.|(?:{FUNCTIONS}|million|billion)(?![a-z])"
    r"|(?!(?:or|is|as|in|if|so|to|of|by|at|on|an|it|no|we|be)\b|[aAI] [a-z]{2})[a-zA-Z]{1,2}(?![a-zA-Z'])"
    r"|\.(?=\d|\\ov)|(?<=\d)\*\*(?=\d)|(?! \([a-z]{2}| --|\*\*|(?<=\d) \(\d)[^a-zA-Z.\\\n;?\"`])+"
)
_WORDS = re.compile(r"([^\W\d_]+(?: [^\W\d_]+){0,2}?)[*\"]*(?=[.,;!]| or | because | since |$)")
_LIST_LINK = re.compile(r" ?(?:,? ?(?:and|or) |, ?)")
_VARIABLE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]")
_COORDINATE = re.compile(r"(?<![\\a-zA-Z])[xyz](?!_)")
_NEGATED = re.compile(r"(?:\bnot|n't)(?: be)? $")


class Math(Grader):
    expects = "a formula"
    lists = True

    def __init__(self, rubric: Rubric, guard: Guard) -> None:
        super().__init__(rubric, guard)
        self._numbers = Number(Rubric("number", ()), guard)  # reads prose that has no formula in it

    def gold(self, text: str) -> str | None:
        boxed = boxes(text)
        return tidy(boxed[-1].body if boxed else text) or None

    def boxed(self, text: str) -> Reading | None:
        formula = tidy(text)
        return Reading(formula, len(text), split_unit(formula)[1]) if formula else None

    def leading(self, text: str) -> Reading | None:
        start = skip(_LEAD, text)
        reading = self._item(text, start)
        if reading is None:
            if (number := self._numbers.leading(text)) and number.answer:
                return number
            words = _WORDS.match(text, start)
            return Reading(words[1], words.end(), sure=False) if words else None
        items = [str(reading.answer)]
        while len(items) < 20 and (link := _LIST_LINK.match(text, reading.end)):
            item = self._item(text, link.end())
            # "$5$, and $x$ is odd" is no list; "2 or 9" is a hedge, unless both are values of a variable.
            if item is None or re.match(r" ?(?!and\b|or\b)[a-z]{2}", text[item.end :]):
                break
            if "or" in link[0] and "=" not in str(item.answer):
                break
            items.append(str(item.answer))
            reading = item
        return reading._replace(answer=", ".join(items))

    def unstated(self, text: str) -> Reading | None:
        for sentence in last_sentences(_DELIMITED.sub(lambda span: " ".join(span[0].split()), text[-8000:])):
            if number := as_number(sentence):
                return Reading(number)
            spans = [span for span in _DELIMITED.finditer(sentence) if not re.fullmatch(r"\W+[a-zA-Z]\W+", span[0])]
            if spans and not re.search(r"(?:\b(?:is|are)|=) -?\d", sentence[spans[-1].end() :]):
                return self._conclusion(sentence, spans)
            whole = self.leading(sentence)
            if whole and not sentence[whole.end :].strip(".* ") and (whole.sure or sentence == text.strip()):
                return whole._replace(answer=_result(str(whole.answer)))
            if re.search(r"\d", sentence):
                verb = [*re.finditer(r"\b(?:is|are|equals) (?=[-\d(\[\\])", sentence)][-1:]
                ending = self.leading(sentence[verb[0].end() :]) if verb else None
                if ending and not sentence[verb[0].end() + ending.end :].strip(".* "):
                    return ending
                return self._numbers.unstated(sentence)
        return None

    def same(self, gold: str, answer: str) -> bool:
        return same_formula(gold, answer, self.guard)

    def restates(self, first: Reading, second: Reading) -> bool:
        return converted(first, second) or super().restates(first, second)

    def _item(self, text: str, start: int) -> Reading | None:
        match = _DELIMITED.match(text, start) or _BARE.match(text, start)
        if match is None:
            return None
        written = match[0] if match.re is _DELIMITED else match[0].rstrip(" ,(:-*")
        formula = tidy(written)
        if not re.search(r"[\w\\]", formula) or (match.re is _BARE and not formula.isascii() and formula.isalpha()):
            return None
        end = start + len(written)
        unit = re.match(r" (?!or\b|and\b)([a-z]+)", text[end:])
        return Reading(formula, end, unit[1] if unit else "")

    def _conclusion(self, sentence: str, spans: list[re.Match[str]]) -> Reading | None:
        """The last formula of a sentence, with those that are listed beside it."""
        stated = [span for span in spans if re.search(r"\b(?:is|are|be|equals):? $", sentence[: span.start()][-9:])]
        if stated and re.search(
            r"\b(?:when|for|if|at|where|since|because)\b", sentence[stated[-1].end() : spans[-1].start()]
        ):
            spans = spans[: spans.index(stated[-1]) + 1]
        first = len(spans) - 1
        while first and _LIST_LINK.fullmatch(sentence, spans[first - 1].end(), spans[first].start()):
            first -= 1
        items = [_result(tidy(span[0])) for span in spans[first:]]
        reading = Reading(", ".join(dict.fromkeys(items)))
        if (
            _NEGATED.search(sentence[: spans[first].start()][-12:])
            or hedges.qualified(sentence[: spans[first].start()])
            or not reading.answer
            or hedges.only_offers(sentence)
        ):
            return NO_ANSWER
        return NO_ANSWER if hedges.rival_after(reading, sentence[spans[-1].end() :], self) else reading


def _result(formula: str) -> str:
    """What a chain such as `a = 2 + 3 = 5` comes to. One equation stays whole, since it may be the answer."""
    left, _, right = formula.rpartition("=")
    is_sum = as_number(right.strip()) and not _VARIABLE.search(left)
    # In prose, "the side is 2a = 16" works a value out; "the line is 2x + y = 7" does not.
    is_value = unsolved(formula) and not (_COORDINATE.search(left) or _VARIABLE.search(right))
    return right.strip() if (("=" in left or is_value) and "," not in formula) or is_sum else formula

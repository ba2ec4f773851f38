"""The `choice` grader: one of the options, named by its key or by its text."""

import re
from string import ascii_uppercase

from acts_ray.grading import hedges
from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.guard import Guard
from acts_ray.grading.records import Rubric
from acts_ray.grading.text import last_sentences, unwrapped
from acts_ray.grading.words import words_of

LEAD = (
    r"(?:[\s*_`\"'$:,{]|\\[(\[]|\\(?:text|math|boxed)\w{0,6}\{|\b(?:either|both|probably|most likely|likely|clearly"
    r"|definitely|therefore|thus|actually|indeed|simply|maybe|perhaps|still)\b)"
)
_KEY = re.compile(
    rf"(?:{LEAD}|(?P<named>(?:the )?(?:option|choice|letter|number)s?\b)|#){{0,30}}"
    r"(?P<open>[(\[<]\*{0,2})?(?P<key>[A-Za-z]|\d{1,2})(?![A-Za-z\d]|['.-]\w)(?P<close>\*{0,2}[)\]>])?",
    re.I,
)
_IN_FORMULA = re.compile(r" ?[=^+<(](?<! \()|_[\w{](?<!__)| ?\\(?!text|q?quad)[a-z]")
_PROSE = re.compile(r" (?!(?:or|and|because|since|as|is|but|seems|which)\b)[a-z\d]", re.I)
_MARKED = re.compile(
    r"\(\w{1,2}\)|\*\*\(?\w{1,2}\b(?=[).:*])|\b(?:[Oo]ption|[Cc]hoice) \(?\w{1,2}\b|(?<=\bis )[A-Z]\b(?=[.,!]| or |$)"
    r"|(?<=\bbe )[A-Z]\b|(?<='s )[A-Z]\b|(?<=, )[A-Z](?=\.?$)|\b[A-Z](?= (?:is|or) )|(?<=\bor )[A-Z]\b"
)
_PRAISED = re.compile(r"[*)]* (?:is|seems) (?:the |clearly )?(?:only )?(?:correct|right|best|answer|final answer)\b")
_DISMISSED = re.compile(
    r"[^,;]{0,60}?\b(?:is not|isn't|are not|wrong|incorrect|false|tempting|fails?|cannot|can't|does not|doesn't"
    r"|ruled out|eliminated)\b"
)
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bnor|\bneither|rules? out|eliminates?|\bthan|unlike|except)(?: \w+)? \W{0,3}$", re.I
)
_MORE_KEYS = re.compile(r"(?:(?<!\)) [A-H]| \([A-H]\)|(?:\.? \(?[A-H]\)?){2,9})\W{0,4}")  # "C D", "A. B. C."
_LISTED = re.compile(r"^[ *-]{0,6}\(?(\w{1,2})[).:]", re.M)


class Choice(Grader):
    expects = "the key of an option"

    def __init__(self, rubric: Rubric, guard: Guard) -> None:
        self.reads_gold = not rubric.options
        self.keys = {key.upper(): key for key in rubric.options or _likely_keys(rubric.accepted)}
        self.texts = {key: words for key, text in rubric.options.items() if (words := words_of(text))}
        super().__init__(rubric, guard)

    def gold(self, text: str) -> str | None:
        return self.keys.get(text.strip("(). ").upper()) or self._by_text(text)

    def leading(self, text: str) -> Reading | None:
        reading = self._by_key(text)
        if reading and not words_of(text[reading.end :]):
            return reading
        if key := self._by_text(text):  # before the key, since a text may start like one: "C. elegans"
            return Reading(key, len(text))
        if reading:
            named = self._by_text(text[reading.end :])
            if not named and _MORE_KEYS.fullmatch(text, reading.end):
                return NO_ANSWER
            return NO_ANSWER if named not in (None, reading.answer) and "or" not in text.split()[:2] else reading
        clause = re.split(r"[.;] |,? (?:because|since|or) |, (?:which|as) ", text, maxsplit=1)[0]
        if key := self._by_text(clause):
            return Reading(key, len(clause))
        after_text = re.fullmatch(r"[^()]{1,200}\((\w{1,2})\)\W*", clause)  # "photosynthesis (A)"
        if after_text and after_text[1] in self.keys and not re.search(r"\b(?:or|not)\b", text):
            return Reading(self.keys[after_text[1]], len(clause), sure=False)
        return None

    def unstated(self, text: str) -> Reading | None:
        sentences = list(last_sentences(text))
        mentions = [(sentence, key) for sentence in sentences for key in self._mentions(sentence)]
        if praised := [(sentence, key) for sentence, key in mentions if _PRAISED.match(sentence, key.end)]:
            sentence, key = praised[0]
            before = [other for within, other in mentions if within is sentence and other.end < key.end]
            hedged = before and re.search(r"\b(?:or|and)\b", sentence[before[-1].end : key.end])
            return NO_ANSWER if hedged or len({key.answer for _, key in praised}) > 1 else key
        lines = [line for line in text.strip().split("\n") if line.strip()]
        is_list = len({key for key in _LISTED.findall(text) if key.upper() in self.keys}) > 1
        for line in lines[-1:] + lines[:1]:
            reading = self.leading(line[:500])
            rest = line[reading.end :][:300] if reading else ""
            if (
                reading
                and reading.answer
                and reading.sure
                and not (words_of(rest) and (is_list or _DISMISSED.match(rest)))
            ):
                if hedges.rival_after(reading, rest, self):
                    return NO_ANSWER
                if not words_of(rest) or not mentions or mentions[0][1].answer == reading.answer:
                    return reading
        for sentence in sentences[:1] if is_list else sentences[:3]:
            keys = {key.answer for within, key in mentions if within is sentence} or self._texts_in(sentence)
            if keys and not (is_list and _LISTED.match(lines[-1])):
                return Reading(keys.pop()) if len(keys) == 1 else NO_ANSWER
        return None

    def _by_key(self, text: str) -> Reading | None:
        match = _KEY.match(text)
        if match is None or match["key"].upper() not in self.keys:
            return None
        letter, end = match["key"], match.end()
        if not match["close"]:
            may_be_a_word = letter in "AI" or letter.islower() or letter.isdigit() or match["open"]
            if _IN_FORMULA.match(text, end) or (may_be_a_word and not match["named"] and _PROSE.match(text, end)):
                return None
        return Reading(self.keys[letter.upper()], end)

    def _by_text(self, text: str) -> str | None:
        words = words_of(unwrapped(text)) if self.texts else ()
        keys = [key for key, option in self.texts.items() if option == words]
        if len(keys) > 1:  # options that differ only in case or punctuation
            keys = [key for key in keys if self.rubric.options[key].strip(" .") == text.strip(" .*")]
        return keys[0] if len(keys) == 1 else None

    def _mentions(self, sentence: str) -> list[Reading]:
        """The keys that a sentence names and does not rule out."""
        found = []
        for mark in _MARKED.finditer(sentence):
            key = self._by_key(mark[0])
            is_argument = mark[0][0] == "(" and sentence[: mark.start()][-1:].isalnum()  # f(x)
            if key and not is_argument and not _NEGATED.search(sentence[max(mark.start() - 30, 0) : mark.start()]):
                dismissed = _DISMISSED.match(sentence, mark.end()) and not _PRAISED.match(sentence, mark.end())
                found += [] if dismissed else [key._replace(end=mark.end())]
        return found

    def _texts_in(self, sentence: str) -> set[str | None]:
        """The option whose text ends the sentence."""
        words = words_of(sentence) if self.texts else ()
        if {"not", "or", "isnt", "cannot"} & set(words):
            return set()
        ends = {
            key: text for key, text in self.texts.items() if words[-len(text) - 1 :] in (("is", *text), ("are", *text))
        }
        return set(ends)


def _likely_keys(golds: tuple[str, ...]) -> list[str]:
    """Where the options are not known, the gold answer shows whether they are numbered. Without it, they may be."""
    numbers = [str(number) for number in range(100)]
    if not golds:
        return [*ascii_uppercase, *numbers]
    return numbers if any(gold.strip("() ").isdigit() for gold in golds) else [*ascii_uppercase]

"""The reader of `choice`: one of the options, named by its key or by its text."""

import re
from collections.abc import Mapping
from functools import cached_property

from acts_ray.grading.clean import clean
from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import skip
from acts_ray.grading.cues import cue
from acts_ray.grading.parse.values import NO_VALUE, Name, Reader, Reading, Value
from acts_ray.grading.parse.words import words_of

LEAD = re.compile(rf"(?:[\s*_`\"':,{{#⟪‹⟦]|{cue('filler').source}){{0,30}}", re.I)
_KEY = re.compile(
    r"[ *_⟪‹]{0,4}(?P<open>[(\[<][ *‹]{0,3})?(?P<key>[A-Za-z]|\d{1,2})(?![A-Za-z\d]|['.-][A-Za-z\d])"
    r"(?P<close>[ *›]{0,3}[)\]>])?"
)
_IN_FORMULA = re.compile(r" ?[=^+<\\]|\(|_[\w{](?<!__)")
_PROSE = re.compile(r" (?!(?:as|is|but|seems|which)\b)[a-z\d]")
_MORE_KEYS = re.compile(r"(?:(?<!\)) [A-H]| \([A-H]\)|(?:\.? \(?[A-H]\)?){2,9})\W{0,4}")  # "C D", "A. B. C."
_CANDIDATE = re.compile(r"(?<![A-Za-z\d_\\^])(?:\(\w{1,2}\)|(?:[A-Z]|\d{1,2})(?![A-Za-z\d]))")
_CLAUSE_END = re.compile(rf"[.;] |,? (?:{cue('because').source}|{cue('or').source}) |, {cue('remark').source} ")


class Options(Reader):
    expects = "the key of an option"

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._keys = {key.upper(): key for key in options}

    def gold(self, text: str) -> Value | None:
        return self._option(text.strip("(). ")) or self._by_text(text)

    def leading(self, text: str) -> Reading | None:
        reading = self._by_key(text, skip(LEAD, text))
        if reading and not any(map(str.isalnum, text[reading.end :])):
            return reading
        if option := self._by_text(text):  # before the key, since a text may start like one: "C. elegans"
            return Reading(option, 0, len(text))
        if reading:
            rest = text[reading.end :]
            named = self._by_text(rest)
            if named is None:
                return NO_VALUE if _MORE_KEYS.fullmatch(text, reading.end) else reading
            if cue("or").at(rest):
                return reading
            is_own = reading.value and words_of(rest) == self._texts.get(reading.value.text)
            return reading._replace(end=len(text)) if is_own else NO_VALUE
        clause = _CLAUSE_END.split(text, maxsplit=1)[0]
        if option := self._by_text(clause):
            return Reading(option, 0, len(clause))
        head, _, key = clause.rstrip(" .*").removesuffix(")").rpartition("(")  # "photosynthesis (A)"
        if head and key in self._options and not (cue("or").within(text) or cue("not").within(text)):
            return Reading(self._option(key), 0, len(clause), sure=False)
        return None

    def mentions(self, sentence: str) -> list[Reading]:
        """The keys that are marked as such, or else the option whose text ends the sentence."""
        found = []
        for candidate in _CANDIDATE.finditer(sentence):
            start, end = candidate.span()
            if option := self._option(candidate[0].strip("()")):
                is_bold = sentence.endswith("**", 0, start) and sentence[end : end + 1] in ").:*"
                is_marked = candidate[0][0] == "(" or is_bold or cue("option").before(sentence, start)
                if is_marked or (candidate[0].isalpha() and self._stands_alone(sentence, start, end)):
                    found.append(Reading(option, start, end))
        for verb in () if found or not self._texts else cue("result").each(sentence):
            if option := self._by_text(sentence[verb.end() :]):
                return [Reading(option, verb.end(), len(sentence))]
        return found

    def _stands_alone(self, sentence: str, start: int, end: int) -> bool:
        """Whether a capital letter is a key, rather than a variable, a word or a part of a name."""
        if any(cue(role).at(sentence, end) for role in ("praised", "or")) or sentence.startswith(" is ", end):
            return True
        is_last = not sentence[end:].strip(" .!*⟫›")
        is_led = any(cue(role).before(sentence, start) for role in ("result", "or", "so"))
        return (is_led and (is_last or sentence[end] == ",")) or (is_last and sentence.endswith(", ", 0, start))

    def _option(self, key: str) -> Name | None:
        """Options with the same text are one option."""
        own = self._keys.get(key.upper())
        return None if own is None else Name(own, self._options[own].strip() or f"({own})")

    def _by_key(self, text: str, start: int) -> Reading | None:
        named = cue("option").at(text, start)
        match = _KEY.match(text, named or start)
        if match is None or not (option := self._option(letter := match["key"])):
            return None
        end = match.end()
        if not match["close"]:
            may_be_a_word = letter in "AI" or letter.islower() or letter.isdigit() or match["open"]
            is_linked = any(cue(role).at(text, end) for role in ("offer", "and", "because"))
            if _IN_FORMULA.match(text, end) or (may_be_a_word and not (named or is_linked) and _PROSE.match(text, end)):
                return None
        return Reading(option, start, end)

    @cached_property
    def _texts(self) -> dict[str, tuple[str, ...]]:
        return {key: words for key, text in self._options.items() if text and (words := words_of(clean(text)))}

    def _by_text(self, text: str) -> Name | None:
        words = words_of(text) if self._texts else ()
        keys = [key for key, option in self._texts.items() if option == words]
        if len({self._options[key].strip() for key in keys}) > 1:  # options that differ only in case or punctuation
            written = unmarked(text).strip(" .*")
            keys = [key for key in keys if unmarked(clean(self._options[key])).strip(" .") == written]
        return self._option(keys[0]) if keys else None

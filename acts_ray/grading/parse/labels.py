"""The readers of `label`: one of a few fixed words, such as True, False or Unknown."""

import re
from collections.abc import Collection

from acts_ray.grading.clean import clean
from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import folded, skip
from acts_ray.grading.cues import cue
from acts_ray.grading.parse.options import LEAD
from acts_ray.grading.parse.values import Name, Reader, Reading, Value
from acts_ray.grading.parse.words import UNSPACED

FAMILIES = [("true", "false", "unknown"), ("yes", "no"), ("valid", "invalid")]
_KEY = re.compile(r"\(?[A-Z]\) |[(\[]")
_QUALIFIES = re.compile(
    r" (?!(?:or|and|because|since|as|but|given|based|so|in|for|according|is|here|it|he|she|they|you)\b)[a-z]", re.I
)
_FEW_WORDS = re.compile(r"([^\W_][\w-]*(?: (?!or\b)[\w-]+){0,3}?)(?:\W*|[*\"]*(?:[.,;] |,? (?:because|since) ).*)")


class Labels(Reader):
    expects = "one of the labels"

    def __init__(self, labels: Collection[str]) -> None:
        self._labels = {meaning: Name(label, meaning) for label in labels if (meaning := _meaning(clean(label)))}
        longest_first = sorted(self._labels, key=len, reverse=True)
        names = "|".join("[ _]".join(map(re.escape, label.split())) for label in longest_first) or "(?!)"
        synonyms = f"|{cue('unknown').source}" if "unknown" in self._labels else ""
        letter = f"[^\\W_{UNSPACED}]"
        self._pattern = re.compile(rf"(?<!{letter})(?<!\w-)(?:{names}{synonyms})(?!{letter}|-\w|\.\d)")

    def gold(self, text: str) -> Value | None:
        return self._labels.get(_meaning(text))

    def opposite(self, value: Value) -> Value | None:
        """ "Not valid" names the other label only where there is just one other."""
        is_pair = len(self._labels) == 2 and any(self._labels.keys() <= set(family) for family in FAMILIES)
        return next(label for label in self._labels.values() if label != value) if is_pair else None

    def leading(self, text: str) -> Reading | None:
        start, lower = skip(LEAD, text, skip(_KEY, text, skip(LEAD, text))), folded(text)
        if label := self._pattern.match(lower) or self._pattern.match(lower, start):
            return self._reading(text, label)
        negation = cue("not").at(text, start)
        label = self._pattern.match(lower, skip(LEAD, text, negation)) if negation else None
        opposite = self.opposite(self._label(label)) if label else None
        return Reading(opposite, start, label.end()) if label and opposite else None

    def mentions(self, sentence: str) -> list[Reading]:
        readings = (self._reading(sentence, label) for label in self._pattern.finditer(folded(sentence)))
        return list(filter(None, readings))[-20:]

    def _label(self, match: re.Match[str]) -> Name:
        return self._labels.get(_meaning(match[0])) or self._labels["unknown"]

    def _reading(self, text: str, match: re.Match[str]) -> Reading | None:
        is_determiner = match[0] == "no" and _QUALIFIES.match(text, match.end())  # "no one knows"
        return None if is_determiner else Reading(self._label(match), *match.span())


class AnyLabel(Reader):
    """Where the labels are not given, a few words that end their clause may be one."""

    expects = "a label"

    def gold(self, text: str) -> Value | None:
        return Name(text, meaning) if (meaning := _meaning(text)) else None

    def leading(self, text: str) -> Reading | None:
        words = _FEW_WORDS.fullmatch(text, skip(LEAD, text))
        meaning = _meaning(words[1]) if words else ""
        if (
            not words
            or cue("refusal").at(meaning)
            or cue("verb").within(meaning)
            or any(word in family for word in meaning.split() for family in FAMILIES)
        ):
            return None
        return Reading(Name(meaning, meaning), *words.span(1))

    def mentions(self, sentence: str) -> list[Reading]:
        end = max((verb.end() for verb in cue("result").each(sentence)), default=0)
        reading = self.leading(sentence[end:]) if end else None
        return [reading._replace(start=end, end=end + reading.end)] if reading else []


def _meaning(label: str) -> str:
    return " ".join(folded(unmarked(label)).replace("_", " ").split()).strip(".")

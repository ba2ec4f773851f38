"""The `label` grader: one of a few fixed words, such as True, False or Unknown."""

import re
from functools import lru_cache

from acts_ray.grading import hedges
from acts_ray.grading.choice import LEAD
from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.guard import Guard
from acts_ray.grading.records import Rubric
from acts_ray.grading.text import last_sentences, plain, skip

_FAMILIES = [("true", "false", "unknown"), ("yes", "no"), ("valid", "invalid")]
_UNKNOWN = ("uncertain", "undetermined", "indeterminate", "cannot be determined", "neither true nor false")
_LEAD = re.compile(rf"(?:{LEAD}|[(\[]|\(?[A-Z]\) ){{0,30}}", re.I)
_NOT = re.compile(r"not[ *]{1,3}", re.I)
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bthan|false that)\b[*_]{0,2}(?: \w+){0,4} \W{0,3}$"
    r"|(?:\bnot|n't|\bcannot|\bno|\bnothing|\bimpossible|\bunable)(?: (?!(?:we|so|and|which|means)\b)\w+){1,4}"
    r" that(?: \w+){1,6} \W{0,3}$",
    re.I,
)
_IN_PART = re.compile(r"\b(?:partially|partly|half|sometimes|(?:may|might|could) be) \W{0,3}$", re.I)
_PLAINLY_NEGATED = re.compile(r"(?:\bnot|\bisn't)[*_]{0,2}(?: a)?(?: logically| deductively)? \W{0,3}$", re.I)
_SUPPOSED = re.compile(r"\b(?:if|whether|suppose|assume|assuming|unless)\b[^,;]*$", re.I)
_QUALIFIES = re.compile(
    r" (?!(?:or|and|because|since|as|but|given|based|so|in|for|according|is|here|it|he|she|they|you)\b)[a-z]", re.I
)
_REASON = re.compile(r",? (?:because|since|given that|as)\b", re.I)
_RESULT = re.compile(r"(?:\bis(?: actually| really| in fact)?|=|\bto|:) \W{0,3}$")
_ONE_WORD = re.compile(r"([^\W_][\w-]*)\W*")
# With no gold answer either, not even one label is known, so a short phrase before a reason may be one.
_FEW_WORDS = re.compile(r"([^\W_][\w-]*(?: (?!or\b)[\w-]+){0,3}?)(?:\W*|[*\"]*(?:[.,;] |,? (?:because|since) ).*)")


class Label(Grader):
    expects = "one of the labels"

    def __init__(self, rubric: Rubric, guard: Guard) -> None:
        named = rubric.options or rubric.accepted or [label for family in _FAMILIES for label in family]
        labels = {_fold(label): label for label in named if _fold(label)}
        self.closed, self.reads_gold = bool(rubric.options), not rubric.options
        family = next((family for family in _FAMILIES if labels.keys() <= set(family)), ())
        if not self.closed:
            labels = {label: label for label in family} | labels
        # "Not valid" names the other label only where there is just one other.
        self.opposites = (
            dict(zip(labels.values(), reversed(labels.values()), strict=True)) if family and len(labels) == 2 else {}
        )
        self.labels = (dict.fromkeys(_UNKNOWN, labels["unknown"]) if "unknown" in labels else {}) | labels
        self.pattern = _pattern(tuple(self.labels))
        super().__init__(rubric, guard)

    def gold(self, text: str) -> str | None:
        return self.labels.get(_fold(text))

    def same(self, gold: str, answer: str) -> bool:
        return gold.casefold() == answer.casefold()

    def leading(self, text: str) -> Reading | None:
        start = skip(_LEAD, text)
        if label := self.pattern.match(text) or self.pattern.match(text, start):
            if _fold(label[0]) == "no" and _QUALIFIES.match(text, label.end()):  # "no one knows"
                return None
            return Reading(self.labels.get(_fold(label[0])), label.end())
        if (negation := _NOT.match(text, start)) and (label := self.pattern.match(text, negation.end())):
            opposite = self.opposites.get(self.labels.get(_fold(label[0]), ""))
            return Reading(opposite, label.end()) if opposite else None
        # Without the list of labels, any one word may be a label that we have not been told of.
        word = None if self.closed else (_ONE_WORD if self.golds else _FEW_WORDS).fullmatch(text, start)
        return Reading(word[1].lower(), word.end(1)) if word else None

    def unstated(self, text: str) -> Reading | None:
        sentences = list(last_sentences(text))
        first = text.lstrip()[:300]
        opening = self.leading(first) if self.pattern.match(first, skip(_LEAD, first)) else None
        if opening and _QUALIFIES.match(first, opening.end):
            opening = None
        if opening and hedges.rival_after(opening, first[opening.end :], self):
            return NO_ANSWER
        for sentence in sentences[:3]:
            # "Yes. Both claims are..." has given its answer; only a stated conclusion replaces it.
            concludes = re.match(r"\W*(?:so|thus|therefore|hence|actually|wait)\b", sentence, re.I)
            if (concludes or not opening or len(sentence) < 12) and (reading := self._conclusion(sentence)):
                return reading
        return opening

    def _conclusion(self, sentence: str) -> Reading | None:
        found: list[tuple[int, str | None]] = []
        mentions = list(self.pattern.finditer(sentence))[-20:]
        reason = _REASON.search(sentence, mentions[0].end()) if mentions else None
        previous_end = 0
        for mention in mentions:
            before, previous_end = sentence[previous_end : mention.start()][-80:], mention.end()
            is_determiner = _fold(mention[0]) == "no" and _QUALIFIES.match(sentence, mention.end())
            is_supposed = _SUPPOSED.search(sentence[: mention.start()][-80:])
            if is_determiner or is_supposed or (reason and mention.start() > reason.start()):
                continue
            label = self.labels.get(_fold(mention[0]))
            if _NEGATED.search(before):
                label = self.opposites.get(label or "") if _PLAINLY_NEGATED.search(before) else None
            found.append((mention.start(), label))
        affirmed = [(start, label) for start, label in found if label]
        if not affirmed:
            return NO_ANSWER if found else None
        start, label = affirmed[-1]
        # "True or False is True" works something out; "true or false" does not choose.
        if len({label for _, label in affirmed}) > 1 and not _RESULT.search(sentence[:start][-30:]):
            return NO_ANSWER
        return NO_ANSWER if _IN_PART.search(sentence[:start][-30:]) else Reading(label)


def _fold(label: str) -> str:
    return " ".join(plain(label).lower().replace("_", " ").split()).strip(".")


@lru_cache(256)
def _pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = ("[ _]".join(map(re.escape, label.split())) for label in sorted(labels, key=len, reverse=True))
    return re.compile(rf"(?<![^\W_])(?<!\w-)(?:{'|'.join(longest_first)})(?![^\W_]|-\w|\.\d)", re.I)

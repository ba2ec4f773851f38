"""The `span` grader: a short text, by normalised exact match and by F1 over words."""

import re
from functools import lru_cache

from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.overlap import SEPARATOR, aligned_f1, content, spans_of
from acts_ray.grading.text import WINDOW, unwrapped
from acts_ray.grading.words import words_of

_MARKUP = re.compile(r"\*\*|`|^[*_]|[*_](?=\.?$)|\\[()\[\]]|\\(?:left|right)\b|\\[,; ]|\$(?!\d)|\\(?=[{}%$&])")
_EMPHASISED = re.compile(r"(?:the )?(?:\*\*([^*]+)\*\*|\"([^\"]+)\")(?=[.,;]? (?!and\b|or\b|\*|\"))", re.I)
_EXPLANATION = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:St|Mr|Dr|Jr|Sr|Mt|No|vs|Co))(?<!\b(?:Mrs|Inc|Ltd|Gen))\. (?!or\b)"
    r"|,? (?:because|since) |, (?:which|who|as|according to|based on) | -- | \((?=[^\W\d_]{2})"
)
_HEDGE = re.compile(r"\b(?:or|maybe|perhaps|possibly)\b", re.I)
_DOUBT = re.compile(r"\b(?:maybe|perhaps|possibly)\b", re.I)
_YES_OR_NO = re.compile(r"(yes|no)[,;:!]", re.I)


class Span(Grader):
    expects = "text"
    reads_gold = True

    def gold(self, text: str) -> str | None:
        return _bare(text) or None

    def leading(self, text: str) -> Reading | None:
        whole = _bare(text)
        # A gold answer may itself hold a full stop or an "or", so a line that is one is not cut.
        if any(self.same(gold, whole) for gold in self.golds):
            return Reading(whole, len(text))
        explanation = _EXPLANATION.search(text)
        end = explanation.start() if explanation else len(text)
        # Only a gold answer tells "Trick or Treat" from "Lisbon or Porto", so in a vote each stands for its whole text.
        hedge = _HEDGE if self.golds else _DOUBT
        if hedge.search(text, 1, end) and not any(_HEDGE.search(gold) for gold in self.golds):
            return NO_ANSWER
        if short := _EMPHASISED.match(text, 0, end) or _YES_OR_NO.match(text):
            return Reading(_bare(short[short.lastindex or 0]), short.end())
        start = lead.end() if (lead := re.match(r"[Ii]t(?: is| was|'s) ", text)) else 0
        if re.match(r"(?:based|supported|found|given|stated|derived|correct|consistent|because|that|not)\b", text):
            return Reading(_bare(text[:end]), end, sure=False)  # it speaks of the answer
        return Reading(answer, end) if (answer := _bare(text[start:end])) else None

    def unstated(self, text: str) -> Reading | None:
        lines = [line for line in text.splitlines() if line.strip("` ")]
        if not lines:
            return None
        line = lines[-1].strip()[:WINDOW]
        bold = re.findall(r"\*\*([^*]+)\*\*", line)
        if len(bold) == 1 and not bold[0].endswith(":") and not re.search(r"\b(?:or|not)\b", line):
            line = bold[0]
        return self.leading(line)

    def same(self, gold: str, answer: str) -> bool:
        if _tokens(gold) == _tokens(answer):
            return True
        # Where the metric is a bag of words, "Irish and Dutch" is also "Dutch and Irish".
        return self.rubric.metric == "f1" and _parts(gold) == _parts(answer)

    def judge(self, answer: str) -> tuple[bool, float]:
        exact, score = super().judge(answer)
        if exact or self.rubric.metric != "f1":
            return exact, score
        score = max(aligned_f1(spans, answer) for spans in self.rubric.spans or map(spans_of, self.golds))
        return self.rubric.pass_at < 1 and score >= self.rubric.pass_at, score


def _bare(text: str) -> str:
    return _MARKUP.sub("", unwrapped(text).strip()).strip().removesuffix(".").strip() or text.strip(" *.")


@lru_cache(4096)  # a vote compares each answer with all the others
def _tokens(text: str) -> tuple[str, ...]:
    """Words or, in a text that has none, its signs: they are then the answer, as in a sequence of brackets."""
    return words_of(text) or tuple(sign for sign in text if not sign.isspace() and sign not in "\"',")


@lru_cache(4096)
def _parts(text: str) -> list[tuple[str, ...]]:
    return sorted(content(part) or _tokens(part) for part in SEPARATOR.split(text))

"""The `span` grader: a short text, by normalised exact match and by F1 over words."""

import re
from collections import Counter

from acts_ray.grading.grader import NO_ANSWER, Grader, Reading
from acts_ray.grading.text import WINDOW, unwrapped
from acts_ray.grading.words import ARTICLES, words_of

_MARKUP = re.compile(r"\*\*|`|^[*_]|[*_](?=\.?$)|\\[()\[\]]|\\(?:left|right)\b|\\[,; ]|\$(?!\d)|\\(?=[{}%$&])")
_EMPHASISED = re.compile(r"(?:the )?(?:\*\*([^*]+)\*\*|\"([^\"]+)\")(?=[.,;]? (?!and\b|or\b|\*|\"))", re.I)
_EXPLANATION = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:St|Mr|Dr|Jr|Sr|Mt|No|vs|Co))(?<!\b(?:Mrs|Inc|Ltd|Gen))\. (?!or\b)"
    r"|,? (?:because|since) |, (?:which|who|as|according to|based on) | -- | \((?=[^\W\d_]{2})"
)
_HEDGE = re.compile(r"\b(?:or|maybe|perhaps|possibly)\b", re.I)
_YES_OR_NO = re.compile(r"(yes|no)[,;:!]", re.I)
_SEPARATOR = re.compile(r",? and |[,;] ")
_ALL_OR_NOTHING = {("yes",), ("no",)}


class Span(Grader):
    expects = "text"

    def gold(self, text: str) -> str | None:
        return _bare(text) or None

    def leading(self, text: str) -> Reading | None:
        whole = _bare(text)
        # A gold answer may itself hold a full stop or an "or", so a line that is one is not cut.
        if any(self.same(gold, whole) for gold in self.golds):
            return Reading(whole, len(text))
        explanation = _EXPLANATION.search(text)
        end = explanation.start() if explanation else len(text)
        if _HEDGE.search(text, 1, end) and not any(_HEDGE.search(gold) for gold in self.golds):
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
        score = max(f1(gold, answer) for gold in self.golds)
        return self.rubric.pass_at < 1 and score >= self.rubric.pass_at, score


def f1(gold: str, answer: str) -> float:
    """As in DROP, no credit without one of the gold's numbers; as in HotpotQA, none for a part of yes or no."""
    wanted, given = _content(gold), _content(answer)
    numbers = {word for word in wanted if re.fullmatch(r"-?[\d.]+", word)}
    if (numbers and numbers.isdisjoint(given)) or (wanted != given and _ALL_OR_NOTHING & {wanted, given}):
        return 0.0
    shared = (Counter(wanted) & Counter(given)).total()
    return 2 * shared / (len(wanted) + len(given)) if shared else 0.0


def _bare(text: str) -> str:
    return _MARKUP.sub("", unwrapped(text).strip()).strip().removesuffix(".").strip() or text.strip(" *.")


def _tokens(text: str) -> tuple[str, ...]:
    """Words or, in a text that has none, its signs: they are then the answer, as in a sequence of brackets."""
    return words_of(text) or tuple(sign for sign in text if not sign.isspace() and sign not in "\"',")


def _content(text: str) -> tuple[str, ...]:
    words = words_of(text)
    return tuple(word for word in words if word not in ARTICLES) or words


def _parts(text: str) -> list[tuple[str, ...]]:
    return sorted(_content(part) or _tokens(part) for part in _SEPARATOR.split(text))

"""The readers of `span` and `exact`: a short text, by its words or as it was written."""

import re
import unicodedata
from functools import lru_cache

from acts_ray.grading.clean.latex import boxes_marked, boxes_restored, unmarked
from acts_ray.grading.cues import cue
from acts_ray.grading.parse.values import Literal, Reader, Reading, Span, Value, either
from acts_ray.grading.parse.words import SEPARATOR, words_of

_MARKUP = re.compile(r"\*\*|`|^[*_]|[*_](?=\.?$)|\\(?=[{}])")
_SHORT = re.compile(r"(?:the )?(?:\*\*([^*]+)\*\*|\"([^\"]+)\")(?=[.,;]? (?!and\b|or\b|\*|\"))|(yes|no)[,;:!]", re.I)
_EXPLANATION = re.compile(
    r"\. (?<!\b[A-Z]\. )(?<!\b(?:St|Mr|Dr|Jr|Sr|Mt|No|vs|Co)\. )(?<!\b(?:Mrs|Inc|Ltd|Gen)\. )(?!or\b)"
    rf"|,? (?:because|since) |, {cue('remark').source} | -- | \((?=[^\W\d_]{{2}})"
    rf"|(?<=\S) ?{cue('closing').source}\.? ?$"
)


class Spans(Reader):
    expects = "text"

    def gold(self, text: str) -> Value | None:
        return span_of(text)

    def leading(self, text: str) -> Reading | None:
        """The text up to its explanation, or else all of it: an answer may itself hold a full stop."""
        explanation, whole = _EXPLANATION.search(text), span_of(text)
        start, end = cue("pronoun").at(text), explanation.start() if explanation else len(text)
        if whole is None:
            return None
        if not cue("or").within(text[1:end]) and (short := _SHORT.match(text, 0, end)):
            start, end = short.span(short.lastindex or 0)
        speaks_of_it = text[:1].islower() and cue("commentary").at(text)
        return Reading(either(span_of(text[start:end]) or whole, whole), start, end, sure=not speaks_of_it)


class Literals(Reader):
    expects = "text"
    clean = staticmethod(boxes_marked)

    def gold(self, text: str) -> Value | None:
        return literal_of(text) if text else None

    def leading(self, text: str) -> Reading | None:
        """The text as it is, or else without the Markdown or the box around it."""
        bare = text.strip()
        for opener, closer in ("**", "**"), ("`", "`"), ("$⟦", "⟧$"), ("⟦", "⟧"):
            if len(bare) > len(opener + closer) and bare.startswith(opener) and bare.endswith(closer):
                bare = bare[len(opener) : -len(closer)]
        return Reading(either(literal_of(bare), literal_of(text)), 0, len(text)) if bare else None


def literal_of(text: str) -> Literal:
    """Two spellings of one accented letter are the same string."""
    return Literal(unicodedata.normalize("NFC", boxes_restored(text).strip()))


@lru_cache(4096)
def span_of(text: str) -> Span | None:
    bare = _MARKUP.sub("", unmarked(text).strip()).strip().removesuffix(".").strip() or text.strip(" *.")
    if not bare:
        return None
    parts = SEPARATOR.split(bare)
    is_sequence = bare[0] in "[(<" and bare[-1] in "])>" and "," in bare
    unordered = tuple(sorted(map(_tokens, parts))) if len(parts) > 1 and not is_sequence else ()
    is_list, has_or = bool(unordered and cue("and").within(bare)), bool(cue("otherwise").within(bare[1:]))
    return Span(bare, _tokens(bare), unordered, is_list=is_list, has_or=has_or, is_sequence=is_sequence)


def _tokens(text: str) -> tuple[str, ...]:
    """Words or, in a text that has none, its signs: they are then the answer, as in a sequence of brackets."""
    return words_of(text) or tuple(sign for sign in text if not sign.isspace() and sign not in "\"',")

"""Scores a span by F1 over words or characters. Several spans are aligned with the gold ones, as in DROP."""

import re
from collections import Counter
from collections.abc import Sequence

from acts_ray.grading.parse.values import Span
from acts_ray.grading.parse.words import SEPARATOR, content, words_of

_ALL_OR_NOTHING = {("yes",), ("no",)}


def scored(golds: Sequence[Span], spans: Sequence[Sequence[str]], answer: Span, pass_at: float) -> tuple[bool, float]:
    """Whether an answer that equals no gold is correct, and its F1. `spans` are the golds as the data splits them."""
    if answer.parts and any(gold.parts == answer.parts for gold in golds) and any(len(each) > 1 for each in spans):
        return True, 1.0
    if answer.has_or and not any(gold.has_or for gold in golds):
        return False, 0.0
    # A bag of words would give full marks to a sequence in the wrong order.
    lists = spans or [_spans_of(gold.text) for gold in golds if not gold.is_sequence]
    score = max((aligned_f1(each, answer.text) for each in lists), default=0.0)
    return pass_at < 1 and score >= pass_at, score


def _spans_of(gold: str) -> list[str]:
    """The spans of a gold answer that comes as one text: it is a list if it has an "and"."""
    return list(filter(words_of, SEPARATOR.split(gold))) or [gold] if " and " in gold else [gold]


def aligned_f1(spans: Sequence[str], answer: str) -> float:
    """The mean F1 under the best one-to-one pairing. A span left over on either side scores 0."""
    if len(spans) == 1:
        return f1(spans[0], answer)
    from scipy.optimize import linear_sum_assignment  # slow to import, and few answers are lists

    items = _items(answer, spans)
    scores = [[f1(span, item) for item in items] for span in spans]
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return sum(scores[span][item] for span, item in pairs) / max(len(spans), len(items))


def f1(gold: str, answer: str) -> float:
    """As in DROP, no credit without one of the gold's numbers; as in HotpotQA, none for a part of yes or no."""
    wanted, given = content(gold), content(answer)
    numbers = {word for word in wanted if re.fullmatch(r"-?[\d.]+", word)}
    if (numbers and numbers.isdisjoint(given)) or (wanted != given and _ALL_OR_NOTHING & {wanted, given}):
        return 0.0
    shared = (Counter(wanted) & Counter(given)).total()
    return 2 * shared / (len(wanted) + len(given)) if shared else 0.0


def _items(answer: str, spans: Sequence[str]) -> list[str]:
    """The answer as a list. A gold span with a separator of its own, as "Trinidad and Tobago" has, stays whole."""
    separators = list(SEPARATOR.finditer(answer))
    starts = [0, *(separator.end() for separator in separators)]
    ends = [*(separator.start() for separator in separators), len(answer)]
    known, widest = set(map(content, spans)), max(len(SEPARATOR.split(span)) for span in spans)
    items, first = [], 0
    while first < len(starts):
        reach = reversed(range(first, min(first + widest, len(ends))))
        last = next((last for last in reach if content(answer[starts[first] : ends[last]]) in known), first)
        items.append(answer[starts[first] : ends[last]])
        first = last + 1
    return list(filter(words_of, items)) or [answer]

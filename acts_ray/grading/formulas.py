"""Compares two numbers or formulas, by the cheapest means that settles it."""

import re
from functools import lru_cache

from acts_ray.grading.equations import unsolved
from acts_ray.grading.grader import Reading
from acts_ray.grading.guard import Guard
from acts_ray.grading.latex import as_words, measure, split_base, split_unit
from acts_ray.grading.numerals import as_number, rounds, same_number
from acts_ray.grading.text import unwrapped

_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_ASSIGNMENT = re.compile(r"[a-zA-Z](?:_\{?\w\}?|\([^()]{1,40}\))? ?= ?(?=[^=]*$)")


def same_formula(gold: str, answer: str, guard: Guard) -> bool:
    """Both are tidy. A unit may be left out, but two known units must agree."""
    if gold == answer:
        return True
    if r"\{" in (gold[:2], answer[:2]) and "(" in (gold[:1], answer[:1]):
        return False  # math-verify would take the set {1, 2} for the pair (1, 2)
    if (first := as_number(gold)) and (second := as_number(answer)):
        return same_number(first, second)
    if "text" in gold and unwrapped(gold).split() == unwrapped(answer).split():
        return True
    words = as_words(gold), as_words(answer)
    if all(words):
        return words[0] == words[1]
    (gold, gold_unit), (answer, unit) = split_unit(gold), split_unit(answer)
    if measure(gold_unit) and measure(unit) and measure(gold_unit) != measure(unit):
        return False
    if "=" not in gold and unsolved(answer):  # math-verify would take its right side; only an identity has that value
        return all(same_formula(gold, side.strip(), guard) for side in answer.split("="))
    if "=" not in gold and (assignment := _ASSIGNMENT.match(answer)):
        answer = answer[assignment.end() :]
    (gold, gold_base), (answer, base) = split_base(gold), split_base(answer)
    if gold_base or base:  # the question names the base, so the answer need not
        return gold.lstrip("0") == answer.lstrip("0") and base in (gold_base, "" if gold_base else "10")
    if _SPACE.sub("", gold) == _SPACE.sub("", answer):
        return True
    first, second = as_number(unwrapped(gold)), as_number(unwrapped(answer))
    if first and second:
        return same_number(first, second)
    if any(words) and (first or second):
        return False
    return _symbolic(first or gold, second or answer, guard)


@lru_cache(4096)
def _symbolic(gold: str, answer: str, guard: Guard) -> bool:
    from acts_ray.grading.symbolic import equivalent

    faces = [re.sub(r" ?\\?%$", "", formula) for formula in (gold, answer)]
    with guard.step("math", gold, answer):
        if equivalent(faces[0], faces[1]):
            return True
        if (faces[0] == gold) == (faces[1] == answer):
            return False
        shares = [face if face == whole else f"({face})/100" for face, whole in zip(faces, (gold, answer), strict=True)]
        return equivalent(shares[0], shares[1])


def converted(first: Reading, second: Reading) -> bool:
    """Whether one gives the other in another unit or to fewer places: "120 minutes, or 2 hours"."""
    if measure(first.unit) and measure(second.unit) and measure(first.unit) != measure(second.unit):
        return True
    exact, rounded = as_number(str(first.answer)), as_number(str(second.answer))
    return bool(rounded and (rounds(exact, rounded) if exact else "." in rounded))

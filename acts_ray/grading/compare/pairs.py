"""The table of comparisons. A pair of types that has no row is never equal."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from math import gcd
from typing import Any

from acts_ray.grading.guard import Guard
from acts_ray.grading.parse.values import (
    Chain,
    Either,
    Formula,
    Literal,
    Name,
    Number,
    Numeral,
    Ratio,
    Set,
    Span,
    Time,
    Tuple,
    Value,
    readings_of,
)

Rule = Callable[[Any, Any, Guard], bool]

_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_VARIABLE = re.compile(r"\\?[a-zA-Z]+(?:_\{?\w+\}?)?(?:\([^()]{1,40}\))?|\([a-z, ]+\)|‹[^‹›]+›")


def same(gold: Value, answer: Value, guard: Guard) -> bool:
    """In a vote, another answer takes the gold's place."""
    types: tuple[type, type] = type(gold), type(answer)
    return gold == answer or _rule(*types)(gold, answer, guard)


def restates(first: Value, second: Value, guard: Guard) -> bool:
    """Whether "first or second" says one thing twice, if in another unit or to fewer places."""
    exact, rounded = readings_of(first)[0], readings_of(second)[0]
    if isinstance(exact, Formula) and isinstance(rounded, Number):
        places = len(rounded.text.removesuffix("%").partition(".")[2])
        if not _units_agree(exact, rounded) or (places and not isinstance(exact, Number)):
            return True
        if isinstance(exact, Number) and (places or _is_percent(rounded)):
            scale = 100 if _is_percent(rounded) and not _is_percent(exact) else 1
            if round(exact.amount * scale, places) == rounded.amount:
                return True
    return same(first, second, guard)


def _readings(gold: Value, answer: Value, guard: Guard) -> bool:
    """A plain value chooses among the other's readings. If neither is plain, the likeliest readings must agree."""
    if isinstance(gold, Either) and isinstance(answer, Either):
        return same(gold.readings[0], answer.readings[0], guard)
    return any(same(one, other, guard) for one in readings_of(gold) for other in readings_of(answer))


def _numbers(gold: Number, answer: Number, guard: Guard) -> bool:
    """35% matches 35 and 0.35, since questions ask for either; it never matches 0.35%."""
    if gold.text == answer.text or (gold.text.isdigit() and answer.text.isdigit()):
        return gold.text == answer.text and _units_agree(gold, answer)
    a, b = gold.amount, answer.amount
    if _is_percent(gold) != _is_percent(answer):
        return a == b or (a == 100 * b if _is_percent(gold) else b == 100 * a)
    # A gold answer that a program printed, as 0.30000000000000004, stands for the short number within a few bits.
    is_float = "." in gold.text and len(gold.text.replace(".", "").lstrip("-0")) in (16, 17)
    return is_float and len(answer.text) <= 10 and abs(a - b) * 2**51 <= abs(a) and _units_agree(gold, answer)


def _formulas(gold: Formula, answer: Formula, guard: Guard) -> bool:
    faces = [value.text.removesuffix("%") for value in (gold, answer)]
    if not _units_agree(gold, answer):
        return False
    if _equivalent(faces[0], faces[1], guard):
        return True
    shares = [f"({value.text[:-1]})/100" if _is_percent(value) else value.text for value in (gold, answer)]
    return _is_percent(gold) != _is_percent(answer) and _equivalent(shares[0], shares[1], guard)


def _numerals(gold: Numeral | Number, answer: Numeral | Number, guard: Guard) -> bool:
    """The question names the base, so the answer need not."""
    digits = [value.digits if isinstance(value, Numeral) else value.text for value in (gold, answer)]
    base = gold.base if isinstance(gold, Numeral) else 10
    return digits[0] == digits[1] and (isinstance(answer, Number) or answer.base == base)


def _times(gold: Time, answer: Time, guard: Guard) -> bool:
    is_past_noon = max(int(each.terms[0].text) for each in (gold, answer)) > 12

    def clock(time: Time) -> list[int]:
        hours, minutes, seconds, *_ = (*(int(term.text) for term in time.terms), 0)
        is_by_half = time.half and ((gold.half and answer.half) or is_past_noon)
        return [hours % 12 + (12 if time.half == "p" else 0) if is_by_half else hours, minutes, seconds]

    return clock(gold) == clock(answer)


def _ratios(gold: Ratio, answer: Ratio, guard: Guard) -> bool:
    if len(gold.terms) != len(answer.terms) or any(getattr(each, "half", "") for each in (gold, answer)):
        return False
    first = [term.amount for term in gold.terms if isinstance(term, Number)]
    second = [term.amount for term in answer.terms if isinstance(term, Number)]
    if len(first) == len(second) == len(gold.terms):
        return (
            any(first)
            and any(second)
            and all(a * sum(map(abs, second)) == b * sum(map(abs, first)) for a, b in zip(first, second, strict=True))
        )
    pairs = zip(gold.terms[1:], answer.terms[1:], strict=True)
    return all(_equivalent(_quotient(a, gold.terms[0]), _quotient(b, answer.terms[0]), guard) for a, b in pairs)


def _ratio_as_fraction(ratio: Ratio, other: Formula, guard: Guard) -> bool:
    """What may be a time is a fraction only in its lowest terms."""
    if isinstance(ratio, Time) and (ratio.half or ":0" in ratio.text or gcd(*(int(t.text) for t in ratio.terms)) > 1):
        return False
    return len(ratio.terms) == 2 and _equivalent(_quotient(*ratio.terms), other.text, guard)


def _sets(gold: Value, answer: Value, guard: Guard) -> bool:
    """A single value is a set of one. Repeats count only where both have as many items."""
    wanted, given = (list(value.items) if isinstance(value, Set) else [value] for value in (gold, answer))
    if len(wanted) != len(given):
        is_covered = all(any(same(one, other, guard) for other in given) for one in wanted)
        return is_covered and all(any(same(one, other, guard) for one in wanted) for other in given)
    for one in sorted(wanted, key=lambda one: one not in given):
        match = one if one in given else next((other for other in given if same(one, other, guard)), None)
        if match is None:
            return False
        given.remove(match)
    return True


def _tuples(gold: Tuple, answer: Tuple | Set, guard: Guard) -> bool:
    """A point may be given without its brackets, as `x = 1, y = 2` gives it."""
    if isinstance(answer, Tuple):
        fits = gold.brackets == answer.brackets
    else:
        names = [item.terms[0].text for item in answer.items if isinstance(item, Chain)]
        is_in_order = names == sorted(set(names)) and not answer.text.startswith(r"\{")
        fits = gold.brackets == "()" and is_in_order
    pairs = zip(gold.items, answer.items, strict=False)
    return fits and len(gold.items) == len(answer.items) and all(same(one, other, guard) for one, other in pairs)


def _chains(gold: Chain, answer: Chain, guard: Guard) -> bool:
    if gold.result and answer.result and gold.terms[0] == answer.terms[0] and "mod" not in gold.text:
        return same(gold.result, answer.result, guard)
    if r"\in" in gold.relations and gold.result:
        return not answer.result and same(gold.result, answer, guard)
    if r"\in" in answer.relations and answer.result:
        return same(gold, answer.result, guard)
    return _symbolic(gold, answer, guard)


def _chain_as_answer(gold: Value, answer: Chain, guard: Guard) -> bool:
    if answer.result:
        return same(gold, answer.result, guard)
    if "=" in answer.relations:  # unsolved, so only an identity has a value
        return all(same(gold, term, guard) for term in answer.terms)
    return isinstance(gold, Formula | Tuple) and not isinstance(gold, Number) and _symbolic(gold, answer, guard)


def _chain_as_gold(gold: Chain, answer: Value, guard: Guard) -> bool:
    if gold.result and (len(gold.terms) > 2 or _VARIABLE.fullmatch(gold.terms[0].text)):
        return same(gold.result, answer, guard)
    return "=" not in gold.relations and type(answer) in (Formula, Tuple) and _symbolic(gold, answer, guard)


def _spans(gold: Span, answer: Span, guard: Guard) -> bool:
    return gold.words == answer.words or (gold.is_list and gold.parts == answer.parts)


def _symbolic(gold: Value, answer: Value, guard: Guard) -> bool:
    return _equivalent(gold.text, answer.text, guard)


# The first row that fits a pair decides it.
_RULES: list[tuple[Any, Any, Rule]] = [
    (Either, Value, _readings),
    (Value, Either, _readings),
    (Name, Name, lambda gold, answer, guard: gold.meaning == answer.meaning),
    (Span, Span, _spans),
    (Literal, Literal, lambda gold, answer, guard: gold.text == answer.text),
    (Number, Number, _numbers),
    (Numeral | Number, Numeral | Number, _numerals),
    (Formula, Formula, _formulas),
    (Time, Time, _times),
    (Ratio, Ratio, _ratios),
    (Ratio, Formula, _ratio_as_fraction),
    (Formula, Ratio, lambda gold, answer, guard: _ratio_as_fraction(answer, gold, guard)),
    (Chain, Chain, _chains),
    (Value, Chain, _chain_as_answer),
    (Chain, Set, _sets),
    (Chain, Value, _chain_as_gold),
    (Tuple, Tuple | Set, _tuples),
    (Set, Set | Formula | Name, _sets),
    (Formula | Name, Set, _sets),
    (Tuple, Formula, _symbolic),
    (Formula, Tuple, _symbolic),
]


@cache
def _rule(gold: type, answer: type) -> Rule:
    fitting = (rule for first, second, rule in _RULES if issubclass(gold, first) and issubclass(answer, second))
    return next(fitting, lambda gold, answer, guard: False)


@lru_cache(4096)
def _equivalent(gold: str, answer: str, guard: Guard) -> bool:
    if _SPACE.sub("", gold) == _SPACE.sub("", answer):
        return True
    from acts_ray.grading.compare.symbolic import equivalent

    with guard.step("math", gold, answer):
        return equivalent(gold, answer)


def _quotient(above: Value, below: Value) -> str:
    return rf"\frac{{{above.text}}}{{{below.text}}}"


def _units_agree(first: Formula, second: Formula) -> bool:
    """A unit may be left out, but two known units must agree."""
    return all(one == other for one, other in zip(first.unit, second.unit, strict=False))


def _is_percent(value: Formula) -> bool:
    return value.text.endswith("%")

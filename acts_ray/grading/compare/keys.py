"""Keys that any two equal values share one of, so that a vote need not compare every pair."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from math import inf

from acts_ray.grading.guard import Guard
from acts_ray.grading.parse.values import Chain, Either, Formula, Name, Number, Numeral, Ratio, Set, Span, Tuple, Value

_OTHER = None  # of all that is no text, and has no single value
_LARGEST, _SMALLEST = 1e300, 1e-50


@lru_cache(16_384)
def keys_of(value: Value, guard: Guard) -> frozenset[Hashable]:
    """Two values with no key in common are not the same. A formula that cannot be worked out raises StepError."""
    return frozenset(_keys(value, guard))


def _keys(value: Value, guard: Guard) -> Iterable[Hashable]:
    match value:
        case Either(readings=readings):
            return [key for reading in readings for key in keys_of(reading, guard)]
        case Number():
            amount = value.amount
            return _rounded(value, [float(amount) if abs(amount) < _LARGEST else inf])
        case Formula():
            from acts_ray.grading.compare.symbolic import approximations

            with guard.step("approximate", value.text):
                amounts = approximations(value.text.removesuffix("%"))
            known = [amount for amount in amounts if amount is not None]
            return [value.text.replace(" ", ""), *_rounded(value, known), *([_OTHER] if None in amounts else [])]
        case Numeral(digits=digits):
            return [_OTHER, *(keys_of(Number(digits), guard) if digits.isdigit() else ())]
        case Ratio(terms=(above, below)):
            return [_OTHER, *keys_of(Formula(rf"\frac{{{above.text}}}{{{below.text}}}"), guard)]
        case Set(items=parts) | Chain(terms=parts):
            result = [value.result] if isinstance(value, Chain) and value.result else []
            return [_OTHER, *(key for part in (*parts, *result) for key in keys_of(part, guard))]
        case Ratio() | Tuple():
            return [_OTHER]
        case Name(meaning=meaning):
            return [meaning]
        case Span(words=words, parts=parts):
            return [words, parts or words]
    return [value.text]


def _rounded(value: Formula, amounts: Iterable[complex]) -> list[Hashable]:
    """A percentage is also its share."""
    scales = (1, 100) if value.text.endswith("%") else (1,)
    return [(_digits(amount.real / scale), _digits(amount.imag / scale)) for amount in amounts for scale in scales]


def _digits(amount: float) -> str:
    """Round twice, so that two amounts which differ in their last bits do not fall on two sides of a tie."""
    if abs(amount) > _LARGEST / 1000:
        return "large"
    return f"{float(f'{amount:.12g}'):.8g}" if abs(amount) > _SMALLEST else "0"

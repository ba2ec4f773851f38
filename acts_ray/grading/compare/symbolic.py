"""Lets math-verify compare two formulas. Slow to import, so that is put off until a comparison needs it."""

import logging
import re
from cmath import isnan
from functools import lru_cache
from typing import Any
from unittest.mock import patch
from zlib import crc32

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
from latex2sympy2_extended.math_normalization import NormalizationConfig
from math_verify import verify
from math_verify.grader import should_treat_as_complex, sympy_numeric_eq
from sympy.core.function import AppliedUndef

logging.getLogger("math_verify").setLevel(logging.ERROR)  # it warns that its own timeout is off; ours replaces it

# Its unit rule would read 2m as 2, and its lower-casing would read R - r as 0.
_NORMALIZATION = NormalizationConfig(basic_latex=True, units=False, malformed_operators=True, nits=False, boxed="none")
_CONVERSION = ConversionConfig(lowercase_symbols=False)
_ANGLE = re.compile(r"(\\(?:sin|cos|tan|cot|sec|csc)(?:\^\d|\^\{\d\})? ?[({]?)([\d.]{1,20}) ?°")
_LATEX = str.maketrans({"‹": r"\text{", "›": "}", "%": r"\%"})
_LETTER_I = re.compile(r"\\(?:text\w*|math\w*|mbox|begin|end|operatorname) ?\{[^{}]*\}|\\[a-zA-Z]+|_\{?i|(i)")


def equivalent(gold: str, answer: str) -> bool:
    """With i as a letter, which it may be, or else as the imaginary unit, which the parser spells I."""
    gold, answer = (formula.translate(_LATEX) for formula in (gold, answer))
    imaginary = [_imaginary(gold), _imaginary(answer)]
    return _verified(gold, answer) or (imaginary != [gold, answer] and _verified(*imaginary))


def approximations(formula: str) -> list[complex | None]:
    """Give its value for each reading of i that can be parsed, or None for one that is no expression with a value.

    Each variable gets a fixed number, so two formulas that are the same have the same value.
    """
    formula = formula.translate(_LATEX)
    return [_value(parsed) for parsed in map(_parse, {formula, _imaginary(formula)}) if parsed is not None]


def _value(parsed: Any) -> complex | None:
    try:
        plain = parsed.replace(_is_unknown_function, lambda call: _stand_in(call.func) * (1 + sum(call.args)))
        value = complex(plain.xreplace({name: _stand_in(name) for name in plain.free_symbols}).evalf(30))
    except MemoryError:
        raise
    except Exception:  # a set, a matrix, a relation
        return None
    return None if isnan(value) else value


def _is_unknown_function(term: Any) -> bool:
    return isinstance(term, AppliedUndef)


def _stand_in(variable: object) -> Any:
    """math-verify takes the letter e for the number, and a word in any case for the product of its letters."""
    letters = str(variable).lower()
    return sympy.prod(sympy.E if each == "e" else 1 + sympy.Rational(crc32(each.encode()), 2**32) for each in letters)


def _imaginary(formula: str) -> str:
    return _LETTER_I.sub(lambda token: "{I}" if token[1] else token[0], formula)


def _verified(gold: str, answer: str) -> bool:
    parsed_gold, parsed = _parse(gold), _parse(answer)
    if parsed_gold is None or parsed is None:
        return False
    # Patched, so that the stricter test reaches the items of tuples, sets, intervals, matrices and equations too.
    with patch("math_verify.grader.sympy_numeric_eq", _same_value):
        try:
            return bool(
                verify(parsed_gold, parsed, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True)
            )
        except MemoryError:
            raise
        except Exception:  # SymPy raises for things that cannot be compared, such as a matrix and a number
            return False


@lru_cache(1024)
def _parse(formula: str) -> Any:
    """The whole formula or nothing: `math_verify.parse` would settle for a part, and passes some text to `eval`."""
    formula = re.sub(r",(?=\d)", ", ", formula)  # or the interval (12,102) would be a number
    formula = _ANGLE.sub(r"\1{(\2 \\pi / 180)}", formula)  # the parser drops the degree sign
    formula = formula.replace("°", r"^\circ ")
    try:
        for word, combine in ((r"\lor ", sympy.Union), (r"\land ", sympy.Intersection)):
            if word in formula:
                parts = map(_parse, formula.split(word))
                return combine(*(part if isinstance(part, sympy.Set) else part.as_set() for part in parts))
        # The parser hands strings to SymPy, which runs them as Python. This reads them as exact numbers instead.
        with patch("sympy.parsing.sympy_parser.parse_expr", lambda text, **options: sympy.Rational(text)):
            parsed = latex2sympy(
                formula,
                is_real=not should_treat_as_complex(formula),
                normalization_config=_NORMALIZATION,
                conversion_config=_CONVERSION,
            )
        return parsed.replace(_is_odd_root, lambda root: -((-root.base) ** root.exp)) if "sqrt[" in formula else parsed
    except MemoryError:
        raise
    except Exception:  # all that the parser raises for bad LaTeX
        return None


def _is_odd_root(term: Any) -> bool:
    """Whether it is an odd root of a negative number. That is real, where SymPy would take a complex one."""
    return bool(term.is_Pow and term.base.is_negative and (1 / term.exp.doit()).is_odd)


def _same_value(first: Any, second: Any, float_rounding: int, numeric_precision: int) -> bool:
    """math-verify's own test takes any difference below about 1e-15 for none, so 2^-99 would pass for 2^-100."""
    if not all(isinstance(value, sympy.Expr) and not value.is_Matrix for value in (first, second)):
        return bool(sympy_numeric_eq(first, second, float_rounding, numeric_precision))
    difference = (first - second).doit()
    if difference.is_Rational or not difference.is_number:
        return bool(difference == 0)  # with variables in it, math-verify goes on to simplify
    # Rounding error shrinks as digits are added. A real difference, however small, stays as it is.
    coarse, fine = (abs(difference.evalf(digits, maxn=digits)) for digits in (300, 600))
    return bool(coarse.is_Number and coarse.is_finite and fine * 10**100 <= coarse)


# The parser builds its tables on first use. That must not count against the first comparison's time.
equivalent(r"\frac{x}{\sqrt{2}} + 1", r"1 + \frac{\sqrt{2} x}{2}")

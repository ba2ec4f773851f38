"""Tells an equation that gives a value, as `m + n = 47` does, from one that is still to be solved, as `2x = 6` is."""

import re

_NOT_VARIABLES = re.compile(
    r"\\(?:text\w{0,6}|mathrm|mbox) ?\{[^{}]{0,80}\}|\\?[a-zA-Z]{3,}|\\[a-zA-Z]+|_(?:\{[^{}]{0,20}\}|\\?\w+)"
    r"|(?<=\d) ?x ?(?=\d)|(?<=[a-zA-Z])\d+|\b[ei]\b"
)
_ARGUMENTS = re.compile(r"(?<![\w\\])([fghpqA-Z])(?:'{1,3}|\^\{-1\})?\([^=]{1,40}?\)+")
_NAMES_A_VALUE = re.compile(r"\\(?:sum|prod|int|lim|binom)|^ ?\\(?:sin|cos|tan|cot|sec|csc|det)[^-+]*$")
_LEFT_SIDE = re.compile(r"(?:[-+*/^(){} \d]|(?<=\d)\.(?=\d)|(?<![a-wA-Z])[xyz](?![a-wA-Z]))+(?==[ $*]{0,3}$)")


def constrains(left: str) -> bool:
    """Whether a left side has an unknown with a coefficient, a power or a constant, so that it is no mere name."""
    if _NAMES_A_VALUE.search(left):
        return False
    left = _NOT_VARIABLES.sub(" ", _ARGUMENTS.sub(r"\1", left))
    return bool(re.search("[a-zA-Z]", left) and re.search(r"[\d^]", left))


def unsolved(formula: str) -> bool:
    """Whether a formula, or an item of a list, is an equation whose right side is not the value of anything."""
    items = re.split(r",(?![^()]{0,40}\))", formula) if "=" in formula and not _NAMES_A_VALUE.search(formula) else []
    return any(constrains(item.split("=")[-2]) for item in items if "=" in item)


def ends_in_left_side(prose: str) -> bool:
    """Whether prose ends as "solve 2x + 3 =" does. Only x, y and z count here: other letters are words and units."""
    left = _LEFT_SIDE.search(prose[-60:]) if "=" in prose[-4:] else None
    return bool(left and constrains(left[0]))

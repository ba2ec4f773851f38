"""Gives a formula its type. None of this needs SymPy."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.parse.numerals import SCALES, WORDS, as_number, measure
from acts_ray.grading.parse.values import Chain, Formula, Name, Number, Numeral, Ratio, Set, Time, Tuple, Value, either

FUNCTIONS = "sqrt|cbrt|arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|pi"
_DEPTH = 12  # of structure; anything deeper is left to SymPy
_SIGNS = {"π": r"\pi ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "±": r"\pm "}
_SIGNS |= {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "∪": r"\cup ", "∈": r"\in ", "∅": r"\emptyset ", "θ": r"\theta "}
_SIGNS |= {"≈": r"\approx ", "≡": r"\equiv ", "√": r"\sqrt ", "∛": r"\sqrt[3]", "∜": r"\sqrt[4]", "~": " "}
_TRANSLATION = str.maketrans(_SIGNS | dict.fromkeys("⟦⟧⟪⟫`", ""))
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^\*\*|\*\*$|^&|&(?==)|(?<=\d)(?:\^\{?)?‹?(?:st|nd|rd|th)\b›?(?:\}(?= |$))?", ""),
        (r"‹([eid]| ?(?:and|or|mod) ?)›", r" \1 "),
        (r"\^ ?(?:\\circ|\{\\circ ?\})", "°"),
        (r"(?<=\d) x (?=\$?\d)", r" \\times "),
        (rf"(?<![\\a-zA-Z‹])(?<!‹ )(?!sec\b ?$)({FUNCTIONS})(?![a-z])", r"\\\1"),
        (r"\\cbrt", r"\\sqrt[3]"),
        (r"(\\sqrt(?:\[\w+\])?) ?(?:\(([^()]*)\)|(-?\d+(?:\.\d+)?|[a-z]))", r"\1{\2\3}"),
        (r"\*\*", "^"),
        (r"(?<=[\d)}])!=", "! ="),  # a factorial
        (r"(?<=[^\\]\{)(\d{1,3}),(\d{3})(?=\})|^(\d{1,3}),(\d{3})(?= ?\\(?:pi|sqrt))", r"\1\2\3\4"),
        (r"\^(?:(-\d+|\d\d+)|\(([^()]*)\))", r"^{\1\2}"),
    ]
]
_REPEATING = re.compile(r"(?<!\d)(\d{0,20})\.(\d{0,20})\\(?:overline|bar)\{(\d{1,20})\}")
_UNIT = re.compile(
    r"(?:(?:‹[^\d‹›()=]{1,40}›(?:\^\{?-?\d\}?)?[ /]{0,2}){1,3}|° ?‹?[CF]?›?"
    r"|(?:(?<=[\d}]) ?|(?<=\\pi) )(?P<bare>(?:[^\W\dπ_]{1,20}[ /]?){1,4})(?:\^\{?[23]\}?)?)$"
)
# After a number, these change what it says, so they are never dropped as a unit.
_NOT_UNITS = re.compile(
    r"\b(?:or|and|not|to|than|least|most|if|maybe|plus|minus|times|over|squared|cubed|factorial|percent|half|halves"
    rf"|thirds?|fourths?|fifths?|tenths?|[ie]|(?!sec\b)(?:{FUNCTIONS})|{'|'.join(SCALES)})\b",
    re.I,
)
_TRIG = re.compile(r"\\(?:sin|cos|tan|cot|sec|csc)")
_TIME = re.compile(r"([01]?\d|2[0-4])(?:((?::[0-5]\d){1,2})|(?= ?[ap]\.?m)) *(?:([ap])\.? ?m\.?)?", re.I)
_NUMERAL = re.compile(r"\(?([\dA-F]+)\)?(?:_\{?| ?\(?base ?)(\d{1,2}|[a-z]{3,9})[})]?")
_BUILDER = re.compile(r"\\\{ ?([a-z]) ?(?:\\in ?(?:\\mathbb ?\{?R\}?|R) ?)?[|:](.+)\\\}")
_TOKEN = re.compile(r", ?(?:and|or)\b|\b(?:and|or)\b|\\[a-zA-Z]+|\\.|[<>!]=|[][(){}‹›,;:=<>]")
_OPENERS, _CLOSERS = {*"([{‹", r"\{", r"\begin"}, {*")]}›", r"\}", r"\end"}
_SEPARATORS = {",", ";", "and", "or", ", and", ", or", ",and", ",or"}
_EQUALITIES = {"=", r"\equiv", r"\in", r"\approx"}
_INEQUALITIES = {"<", ">", "<=", ">=", "!=", r"\le", r"\ge", r"\ne"}
_MODULUS = re.compile(r" ?(?:\\pmod|\(? ?\\?b?mod\b).*")
_NAMES_A_VALUE = re.compile(
    r"\\(?:sum|prod|int|lim|binom|max|min|sup|inf)(?![a-z])|^\\(?:sin|cos|tan|cot|sec|csc|det)[^-+]*$"
)
_NOT_UNKNOWNS = re.compile(
    r"(?<![\w\\][fghpqA-Z])(?<=[fghpqA-Z}])(?:'{1,3}|\^\{-1\})?\(.{1,40}?\)+"
    r"|‹[^‹›]{0,80}›|\\?[a-zA-Z]{3,}|\\[a-zA-Z]+|_(?:\{[^{}]{0,20}\}|\\?\w+)|(?<=\d)x(?=\d)|(?<=[a-zA-Z])\d+|\b[ei]\b"
)
_LETTER = re.compile(r"\(([A-Za-z])\)|‹\(?([A-Za-z])\)?›|‹\(([A-E])\) ?›? ?[^ ,(](?!.*\([A-E]\)).*")
_WORDS = re.compile(r"(?:(?:an?|the) )?([^\W\d_]{2}(?:[^\W\d_]|[ '-])*)")


@lru_cache(4096)
def value_of(text: str) -> Value | None:
    """The value of clean text that is a formula and nothing else."""
    if text.isascii() and text.isdigit():
        return Number(text.lstrip("0") or "0")
    formula = " ".join(text.translate(_TRANSLATION).split())
    for pattern, replacement in _REWRITES:
        formula = pattern.sub(replacement, formula)
    formula = " ".join(_REPEATING.sub(_as_fraction, formula).split()).rstrip(".,; ")
    return _value(formula, 0) if formula else None


def set_of(items: Sequence[Value]) -> Set:
    """Lists without braces are merged into it."""
    flat: list[Value] = []
    for item in items:
        flat += item.items if isinstance(item, Set) and not item.text.startswith(r"\{") else [item]
    return Set(", ".join(item.text for item in flat), tuple(flat))


def unknowns(term: str) -> set[str]:
    """The unknowns of a term that has a coefficient, a power or a constant, and so is no mere name."""
    rest = "" if _NAMES_A_VALUE.search(term) else _NOT_UNKNOWNS.sub(" ", term)
    return {sign for sign in rest if sign.isalpha()} if any(sign.isdigit() or sign == "^" for sign in rest) else set()


def _value(formula: str, depth: int) -> Value:
    formula = formula.strip()
    for read in _TYPES if depth < _DEPTH else ():
        if value := read(formula, depth + 1):
            return value
    head, unit = _split_unit(formula)
    if not _TRIG.search(head):
        head = head.replace("°", "")
    whole = Formula(head.replace("$", "").strip(), measure(unit))
    # Short words are also products, and a single letter after a space is also a factor.
    if formula.isalpha():
        return either(whole, Name(formula, formula.lower()))
    return either(Formula(formula), whole) if len(unit) == 1 and formula[-1].isalpha() else whole


def _number(formula: str, depth: int) -> Value | None:
    head, unit = _split_unit(formula)
    number = as_number(" ".join(unmarked(head).split()), unit)
    if number and len(unit) == 1 and formula[-1].isalpha():
        return either(number, Formula(formula))
    if number and "," in head and ",0" not in head and "$" not in head:  # 30,150 is a number, or two
        return either(number, _set(head, depth) or number)
    return number


def _time(formula: str, depth: int) -> Value | None:
    if not (time := _TIME.fullmatch(unmarked(formula))):
        return None
    terms = [time[1], *(time[2] or ":00").split(":")[1:]]
    return Time(time[0], tuple(Number(str(int(term))) for term in terms), (time[3] or "").lower())


def _numeral(formula: str, depth: int) -> Value | None:
    numeral = _NUMERAL.fullmatch(unmarked(formula).replace(" ", ""))
    base = numeral and (int(numeral[2]) if numeral[2].isdigit() else WORDS.get(numeral[2]))
    return Numeral(formula, numeral[1].lstrip("0"), base) if numeral and base and not numeral[1].isalpha() else None


def _name(formula: str, depth: int) -> Value | None:
    if letter := _LETTER.fullmatch(formula):
        return Name(unmarked(formula), letter[letter.lastindex or 0].lower())
    text = " ".join(unmarked(formula).split()).strip(" .")
    words = _WORDS.fullmatch(text.lower())
    return Name(text, words[1]) if words and (len(text) > 3 or text != formula) else None


def _set(formula: str, depth: int) -> Value | None:
    if builder := _BUILDER.fullmatch(formula):
        condition = _value(builder[2], depth)
        return condition if builder[1] in builder[2] and not isinstance(condition, Set) else Formula(formula)
    parts, links = _split(formula, _SEPARATORS)
    if not links:
        return None
    items = tuple(_value(part, depth) for part in parts if part)
    if all(isinstance(item, Chain) and item.relations[0] in _INEQUALITIES for item in items) and links[0] not in ",;":
        return Formula((r" \lor " if "or" in links[0] else r" \land ").join(parts))
    return set_of(items)


def _chain(formula: str, depth: int) -> Value | None:
    parts, relations = _split(formula, _EQUALITIES | _INEQUALITIES)
    if not relations:
        return None
    if r"\approx" in relations:  # the exact value stands, unless all that comes before is a name
        index = relations.index(r"\approx")
        if index or not (len(unmarked(parts[0])) < 2 and not parts[0].isdigit()):
            return _value(formula[: formula.index(r"\approx")], depth)
    if not parts[0] and relations[0] in _EQUALITIES:
        return _value(formula.removeprefix(relations[0]), depth)
    terms = tuple(_value(part, depth) for part in (*parts[:-1], _MODULUS.sub("", parts[-1])))
    is_solved = _EQUALITIES.issuperset(relations) and not all(map(unknowns, parts[:-1]))
    result = terms[-1] if is_solved else None
    if result and isinstance(terms[0], Number) and terms[0].unit:  # one quantity in two units
        result = either(terms[0], result)
    return Chain(formula.replace(r"\approx", "="), terms, tuple(relations), result)


def _signs(formula: str, depth: int) -> Value | None:
    if formula.count(r"\pm") != 1:
        return None
    return set_of(tuple(_value(formula.replace(r"\pm", sign).replace("- ", "-").lstrip("+"), depth) for sign in "+-"))


def _bracketed(formula: str, depth: int) -> Value | None:
    size = 2 if formula.startswith(r"\{") else 1
    opener, inner, closer = formula[:size], formula[size:-size], formula[-size:]
    if opener not in _OPENERS or closer not in _CLOSERS or not (parts := _split(inner, {","})[0]):
        return None
    if len(parts) == 1 and opener + closer in ("()", "{}", "‹›"):
        return _value(inner, depth)
    items = tuple(_value(part, depth) for part in parts)
    if size == 2:
        return Set(formula, set_of(items).items)
    return Tuple(formula, items, opener + closer) if len(items) > 1 else None


def _ratio(formula: str, depth: int) -> Value | None:
    parts, links = _split(formula, {":"})
    return Ratio(formula, tuple(_value(part, depth) for part in parts)) if links else None


# In the order in which they are tried.
_TYPES: list[Callable[[str, int], Value | None]]
_TYPES = [_time, _number, _numeral, _name, _set, _chain, _signs, _bracketed, _ratio]


def _split(formula: str, signs: set[str]) -> tuple[list[str], list[str]]:
    """The parts between those signs outside all brackets, and the signs. No parts if a bracket closes too soon."""
    parts, links, depth, start = [], [], 0, 0
    has_spaces = ", " in formula  # then a comma without one groups thousands
    for token in _TOKEN.finditer(formula):
        if token[0] in _OPENERS:
            depth += 1
        elif token[0] in _CLOSERS:
            if (depth := depth - 1) < 0:
                return [], []
        elif not depth and token[0] in signs:
            if has_spaces and re.fullmatch(r"\d,\d{3}\D?", formula[token.start() - 1 : token.end() + 4]):
                continue
            parts.append(formula[start : token.start()].strip())
            links.append(token[0])
            start = token.end()
    return [*parts, formula[start:].strip()], links


def _split_unit(formula: str) -> tuple[str, str]:
    """A formula's value, and its unit or nothing."""
    match = _UNIT.search(formula, max(len(formula) - 130, 1))
    if match is None:
        return formula, ""
    head, unit = formula[: match.start()].strip(), unmarked(match[0]).strip()
    if unit.startswith("°"):
        return (formula, "") if _TRIG.search(head) else (head, "°")
    word, is_spaced = (match["bare"] or "").strip(), match[0].startswith(" ")
    if word.isascii() and 0 < len(word) < 3:  # as in "2 xy" and "2m", unless it is a well-known unit
        is_unit = bool(measure(word)) and (is_spaced or len(word) == 2 or word == "K")
    else:
        is_unit = is_spaced or not word or not word.isascii() or bool(measure(word) and word[1:2] != "/")
    is_phrase = not re.search(r"[\d\\]", head) or head.endswith(("=", ",", "+", "-", "_"))
    return (head, unit) if is_unit and not is_phrase and not _NOT_UNITS.search(unit) else (formula, "")


def _as_fraction(repeating: re.Match[str]) -> str:
    whole, fixed, period = repeating.groups()
    above = int(whole + fixed + period) - int(whole + fixed or 0)
    return rf"\frac{{{above}}}{{{'9' * len(period) + '0' * len(fixed)}}}"

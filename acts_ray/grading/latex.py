"""Brings a formula to one spelling, and splits off its unit. None of this needs SymPy."""

import re

from acts_ray.grading.numerals import SCALES
from acts_ray.grading.text import unwrapped

_MEASURES = (
    "mm millimeter millimetre|cm centimeter centimetre|m meter metre|km kilometer kilometre|in inch inche|ft foot feet"
    "|yd yard|mi mile|mg milligram|g gram|kg kilogram|lb pound|oz ounce|ml milliliter|l liter litre|gal gallon"
    "|s sec second|min minute|h hr hour|day|week|month|year|dollar usd|cent|euro|deg degree|rad radian|mph"
    "|am a.m|pm p.m|north|south|east|west"
)
MEASURES = {name: names.split()[0] for names in _MEASURES.split("|") for name in names.split()}
FUNCTIONS = "sqrt|arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|pi"
# After a number, these change what it says, so they are never dropped as a unit.
_NOT_UNITS = re.compile(
    rf"\b(?:or|and|not|to|than|least|most|if|maybe|plus|minus|times|over|squared|cubed|factorial|percent|half"
    rf"|halves|thirds?|fourths?|fifths?|tenths?|[ie]|(?!sec\b)(?:{FUNCTIONS})|{'|'.join(SCALES)})\b",
    re.I,
)
_SIGNS = {"π": r"\pi ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "±": r"\pm "}
_SIGNS |= {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "∪": r"\cup ", "∈": r"\in ", "∅": r"\emptyset ", "θ": r"\theta "}
_SIGNS |= {"≈": r"\approx ", "√": "sqrt", "°": r"^\circ ", "€": "", "£": ""}
_TRANSLATION = str.maketrans(_SIGNS)
_INEQUALITY = r"[<>]|\\[lg]eq?(?![a-z])"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d)(?:,\\! ?|\{,\}|\\,)(?=\d{3}(?!\d))", ""),
        (r"(?<=[^\\]\{)(\d{1,3}),(\d{3})(?=\})", r"\1\2"),
        (r"\\(?:left|right)(?![a-z])\.?|\\[bB]igg?[lr]?(?![a-z])|\\(?:display|text)style|\\!|\\?\$", ""),
        (r"(?<!\\)\\(?:[,;: ()\[\]]|q?quad)|~", " "),
        (r"^\*\*|\*\*$|`", ""),
        (r"(?<=\d)(?:\^\{?)?(?:\\(?:text|mathrm) ?\{)?(?:st|nd|rd|th)\b(?:\}\}?(?= |$))?", ""),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(?:boxed|mathbf|boldsymbol|mathit) ?\{([^{}]*)\}", r"\1"),
        (r"\\(?:mathrm|text) ?\{([eid])\}", r" \1"),
        (r"(?<![\\a-z])sqrt ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}"),
        (rf"(?<![\\a-zA-Z{{])(?<!\{{ )(?!sec\b ?$)({FUNCTIONS})(?![a-z])", r"\\\1"),
        (r"\\sqrt ?(\d+)", r"\\sqrt{\1}"),
        (r"\*\*", "^"),
        (r"\\varnothing", r"\\emptyset"),
        (r"\\langle(.*)\\rangle", r"(\1)"),
        (r"^(\d{1,3}),(\d{3})(?= ?\\(?:pi|sqrt))", r"\1\2"),
        # Between inequalities, "and" and "or" join conditions; elsewhere they separate solutions.
        (rf"((?:{_INEQUALITY})[^<>]{{1,80}}?),? ?(?:\\text ?\{{ ?(and|or) ?\}}| (and|or) )", r"\1 \\l\2\3 "),
        (r"\^(-\d+|\d\d+)", r"^{\1}"),
        (r"\^\(([^()]*)\)", r"^{\1}"),
        (r",? ?(?:\\text ?\{ ?(?:and|or) ?\}|(?<= )(?:and|or)(?= )) ?(?=[-\d\\(]|[a-z]\b)", ", "),
        (r"\s+", " "),
    ]
]
_DEGREES = re.compile(r" ?(?:\^ ?\\circ|\^\{\\circ ?\}|\\degree)(?: ?[CF]$)?")
_TRIG = re.compile(r"\\(?:sin|cos|tan|cot|sec|csc)")
_TEXT_UNIT = re.compile(r"(?:\\(?:text\w{0,6}|mathrm|mbox) ?\{[a-zA-Z ./-]{1,40}\}(?:\^\{?[23]\}?)?[ /]{0,2}){1,3}$")
_BARE_UNIT = re.compile(r"(?<=[\d}i]) ((?:[a-zA-Z]{2,20}[ /]?){1,4})(?:\^\{?[23]\}?)?$")
_REPEATING = re.compile(r"(?<!\d)(\d{0,20})\.(\d{0,20})\\(?:overline|bar)\{(\d{1,20})\}")
_BASE = re.compile(r"\(?([\dA-F]+)\)?_\{?(?:\\text\{)?(\d+)\}{0,2}")


def tidy(formula: str) -> str:
    """Without delimiters, spacing and styles, and with plain-text signs as LaTeX."""
    formula = " ".join(formula.translate(_TRANSLATION).split())
    for pattern, replacement in _REWRITES:
        formula = pattern.sub(replacement, formula)
    formula = _REPEATING.sub(_as_fraction, formula)
    exact, _, approximate = formula.partition(r"\approx")
    if approximate:
        formula = approximate if re.fullmatch(r" ?[a-zA-Z]? ?", exact) else exact
    return formula.strip().rstrip(".,; ")


def _as_fraction(repeating: re.Match[str]) -> str:
    whole, fixed, period = repeating.groups()
    above = int(whole + fixed + period) - int(whole + fixed or 0)
    return rf"\frac{{{above}}}{{{'9' * len(period) + '0' * len(fixed)}}}"


def split_unit(formula: str) -> tuple[str, str]:
    """A tidy formula's value, and its unit or ""."""
    if not _TRIG.search(formula):
        formula, degrees = _DEGREES.subn("", formula)
        if degrees:
            return split_unit(formula.strip())[0], "deg"
    if re.fullmatch(r"\\\w+ ?\{[^{}]*\d[^{}]*\}", formula):
        formula = unwrapped(formula).strip()
    match = _TEXT_UNIT.search(formula) or _BARE_UNIT.search(formula)
    if match and match.start():
        value, unit = formula[: match.start()].strip(), unwrapped(match[0]).strip()
        is_product = match.re is _BARE_UNIT and len(unit) == 2 and not measure(unit)  # as in "2 xy"
        is_phrase = not re.search(r"[\d\\]", value) or value.endswith(("=", ",", "+", "-"))
        if not (is_product or is_phrase or _NOT_UNITS.search(unit)):
            return value, unit
    return formula, ""


def measure(unit: str) -> str | None:
    """One name for each well-known unit."""
    word = unit.lower().rstrip(".")
    return MEASURES.get(word) or MEASURES.get(word.removesuffix("s"))


def split_base(formula: str) -> tuple[str, str]:
    """The digits and the base of a numeral such as `314_7`; the base is "" for anything else."""
    numeral = _BASE.fullmatch(formula.replace(" ", ""))
    return (numeral[1], numeral[2]) if numeral and not numeral[1].isalpha() else (formula, "")


def as_words(formula: str) -> str | None:
    r"""The words of an answer such as `\text{Ellipse}` or `\text{(C)}`, in lower case."""
    words = unwrapped(formula).strip(" .")
    if words != formula and re.match(r"\([A-E]\) ?[^ ,(]", words) and not re.search(r"\([A-E]\)", words[3:]):
        return words[1].lower()  # an option's letter, then its text
    if re.fullmatch(r"\([A-Za-z]\)|[A-Z]", words) or (words != formula and re.fullmatch("[a-z]", words)):
        return words.strip("()").lower()
    if re.fullmatch(r"[^\W\d_]{2}(?:[^\W\d_]|[ '-])*", words) and (words != formula or len(words) > 3):
        return re.sub(r"^(?:an?|the) ", "", " ".join(words.lower().split()))
    return None

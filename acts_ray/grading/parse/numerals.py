"""Reads numbers as people write them, exactly, and names their units."""

import re
from decimal import Decimal
from fractions import Fraction

from acts_ray.grading.parse.values import Number, Value, either

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SCALES |= {"lakh": 10**5, "crore": 10**7, "千": 10**3, "万": 10**4, "亿": 10**8}
_MEASURES = (
    "mm millimeter millimetre|cm centimeter centimetre|m meter metre|km kilometer kilometre|in inch inche|ft foot feet"
    "|yd yard|mi mile|mg milligram|g gram|kg kilogram|lb pound|oz ounce|ml milliliter|l liter litre|gal gallon"
    "|s sec second|min minute|h hr hour|day|week|month|year|dollar $ usd|cent|euro €|deg degree °|rad radian|mi/h mph"
    "|kelvin|a.m am|p.m pm|north|south|east|west"
)
MEASURES = {name: names.split()[0] for names in _MEASURES.split("|") for name in names.split()} | {"K": "kelvin"}

_GROUPED = r"[1-9]\d{0,2}(?:(?:[, '_]\d{3}){1,20}|(?:,\d\d){1,9},\d{3})(?!\d)"
_DECIMAL = rf"(?:(?:{_GROUPED}|\d{{1,1000}})(?:\.\d{{1,1000}})?|\.\d{{1,1000}})(?!\d)"
_WORD = "|".join(sorted(WORDS, key=len, reverse=True))
_SCALE = "|".join(SCALES)
_CURRENCY = r"(?:[$€£¥₹]|USD|US\$|Rs\.?)"
NUMERAL = re.compile(
    rf"""(?P<sign>-(?:\ (?=\\))?|\+|(?:minus|negative)\ )?(?:(?P<currency>{_CURRENCY})\ ?)?(?P<inner>-)?
    (?: (?:(?P<whole>\d{{1,9}})(?:\ ?(?=\\)|\ {{1,2}}(?:and\ )?(?=\d{{1,2}}/)))?
        (?: \\frac\ ?(?:\{{(?P<a>-?{_DECIMAL})\}}|(?P<b>\d))\ ?(?:\{{(?P<c>-?{_DECIMAL})\}}|(?P<d>\d))
          | (?P<e>{_DECIMAL})\ ?/\ ?(?P<f>{_DECIMAL}) )
      | (?P<plain>{_DECIMAL})
        (?:(?:e|\ ?(?:\\times|\\cdot|[x×*])\ ?10\^(?P<brace>\{{)?)(?P<power>[-+]?\d{{1,3}})(?!\d)(?(brace)\}}))?
      | \b(?P<words>(?:{_WORD}|a(?=\ (?:{_SCALE})))\b(?:(?:[ -]|(?<=[dn])\ and\ )(?:{_WORD}|{_SCALE})\b){{0,20}})
    )(?:\ {{0,2}}(?P<scale>{_SCALE})(?![a-z克米瓦]))?(?P<percent>\ ?(?:%|per\ ?cent\b))?""",
    re.X | re.I,
)


def _amount(numeral: re.Match[str]) -> Fraction | None:
    """What a match of `NUMERAL` says, leaving out its percent sign."""
    if numeral["plain"]:
        value = _decimal(numeral["plain"])
        if numeral["power"]:
            value *= Fraction(10) ** int(numeral["power"])
    elif numeral["words"]:
        if (spelled := _spelled(numeral["words"])) is None:
            return None
        value = Fraction(spelled)
    elif below := _decimal(numeral["c"] or numeral["d"] or numeral["f"]):
        value = int(numeral["whole"] or 0) + _decimal(numeral["a"] or numeral["b"] or numeral["e"]) / below
    else:
        return None
    if numeral["scale"]:
        value *= SCALES[numeral["scale"].lower()]
    return -value if (numeral["sign"] or "+") != "+" or numeral["inner"] else value


def number_of(numeral: re.Match[str], unit: str = "") -> Value | None:
    if (text := _canonical(numeral)) is None:
        return None
    number = Number(text, measure(unit or numeral["currency"] or ""))
    # Dozens are also a unit that a question asks for, so "7 dozen" is 84 or 7.
    dozens = as_number(numeral[0].removesuffix("dozen").strip()) if numeral[0].endswith(" dozen") else None
    return either(number, dozens) if dozens else number


def as_number(text: str, unit: str = "") -> Value | None:
    """The number that `text` is, if it is nothing else."""
    numeral = NUMERAL.fullmatch(text)
    return number_of(numeral, unit) if numeral else None


def measure(unit: str) -> tuple[str, ...]:
    """One name for each part of a well-known unit, and none for any other."""
    names: list[str] = []
    for word in unit.replace(" per ", "/").partition("^")[0].split("/"):
        word = word.strip(" .")
        singular = word.lower().removesuffix("s") if len(word) > 2 else word.lower()
        if not (name := MEASURES.get(word) or MEASURES.get(singular)):
            break
        names += name.split("/")
    return tuple(names)


def _canonical(numeral: re.Match[str]) -> str | None:
    if numeral[0].isdigit():
        return numeral[0].lstrip("0") or "0"
    if (value := _amount(numeral)) is None:
        return None
    text = str(value)
    if value.denominator > 1 and 10 ** (places := value.denominator.bit_length()) % value.denominator == 0:
        text = format(Decimal(f"{value.numerator * 10**places // value.denominator}e-{places}"), "f").rstrip("0")
    return f"{text}%" if numeral["percent"] else text


def _decimal(text: str) -> Fraction:
    return Fraction(int(text)) if text.isdigit() else Fraction(re.sub(r"[^-\d.]", "", text))


def _spelled(text: str) -> int | None:
    total = group = 0
    for word in re.findall(r"\b(?!and)[a-z]+", text.lower()):
        if word in ("dozen", "hundred"):
            group *= SCALES[word]
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        elif group % (10 if WORDS.get(word, 1) < 10 else 100):
            return None  # "two three" is no number
        else:
            group += WORDS.get(word, 1)
    return total + group

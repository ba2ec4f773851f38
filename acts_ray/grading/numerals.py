"""Reads numbers as people write them, exactly."""

import re
from decimal import Decimal
from fractions import Fraction

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_GROUPED = r"[1-9]\d{0,2}(?:(?:(?:,|\{,\}|,\\! ?|\\[,; ]|[ '_])\d{3}){1,20}|(?:,\d\d){1,9},\d{3})(?!\d)"
_DECIMAL = rf"(?:(?:{_GROUPED}|\d{{1,1000}})(?:\.\d{{1,1000}})?|\.\d{{1,1000}})(?!\d)"
_WORD = "|".join(sorted(WORDS, key=len, reverse=True))
_SCALE = "|".join(SCALES)
CURRENCY = r"(?:\\?\$|[€£¥₹]|(?:USD|US\$|Rs\.?))"
NUMERAL = re.compile(
    rf"""(?P<sign>-(?:\ (?=\\))?|\+|(?:minus|negative)\ )?(?:(?P<currency>{CURRENCY})\ ?)?(?P<inner>-)?
    (?: (?:(?P<whole>\d{{1,9}})(?:\ ?(?=\\)|\ {{1,2}}(?:and\ )?(?=\d{{1,2}}/)))?
        (?: \\[dtc]?frac\ ?(?:\{{(?P<a>-?{_DECIMAL})\}}|(?P<b>\d))\ ?(?:\{{(?P<c>-?{_DECIMAL})\}}|(?P<d>\d))
          | (?P<e>{_DECIMAL})\ ?/\ ?(?P<f>{_DECIMAL}) )
      | (?P<plain>{_DECIMAL})
        (?:(?:e|\ ?(?:\\times|\\cdot|[x×*])\ ?10\^(?P<brace>\{{)?)(?P<power>[-+]?\d{{1,3}})(?!\d)(?(brace)\}}))?
      | \b(?P<words>(?:{_WORD}|a(?=\ (?:{_SCALE})))\b(?:(?:[ -]|(?<=[dn])\ and\ )(?:{_WORD}|{_SCALE})\b){{0,20}})
    )(?:\ (?P<scale>{_SCALE})\b)?(?P<percent>\ ?(?:\\?%|per\ ?cent\b))?""",
    re.X | re.I,
)


def value_of(numeral: re.Match[str]) -> Fraction | None:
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


def canonical(numeral: re.Match[str]) -> str | None:
    """One spelling for each value: `-8`, `0.25`, `1/3`, `35%`."""
    if numeral[0].isdigit():
        return numeral[0].lstrip("0") or "0"
    if (value := value_of(numeral)) is None:
        return None
    text = str(value)
    if value.denominator > 1 and 10 ** (places := value.denominator.bit_length()) % value.denominator == 0:
        text = format(Decimal(f"{value.numerator * 10**places // value.denominator}e-{places}"), "f").rstrip("0")
    return text + "%" * bool(numeral["percent"])


def as_number(text: str) -> str | None:
    """The canonical spelling of `text`, if it is a number and nothing else."""
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    numeral = NUMERAL.fullmatch(text)
    return canonical(numeral) if numeral else None


def same_number(gold: str, answer: str) -> bool:
    """Compare canonical spellings. 35% matches 35 and 0.35, since questions ask for either; it never matches 0.35%."""
    if gold == answer:
        return True
    if gold.isdigit() and answer.isdigit():
        return False
    a, b = Fraction(gold.removesuffix("%")), Fraction(answer.removesuffix("%"))
    if gold.endswith("%") != answer.endswith("%"):
        return a == b or (a == 100 * b if gold.endswith("%") else b == 100 * a)
    # A gold answer that a program printed, as 0.30000000000000004, stands for the short number within a few bits.
    is_float = "." in gold and len(gold.replace(".", "").lstrip("-0")) in (16, 17)
    return is_float and len(answer) <= 10 and abs(a - b) * 2**51 <= abs(a)


def rounds(exact: str, rounded: str) -> bool:
    """Whether one canonical spelling is another to fewer places, as 0.33 and 33.3% are of 1/3."""
    places = len(rounded.removesuffix("%").partition(".")[2])
    value = Fraction(exact.removesuffix("%")) * (100 if rounded.endswith("%") and not exact.endswith("%") else 1)
    return (places > 0 or rounded.endswith("%")) and round(value, places) == Fraction(rounded.removesuffix("%"))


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

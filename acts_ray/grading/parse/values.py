"""The types that an answer may have. `text` is how each is shown, and stored."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from acts_ray.grading.clean import clean


@dataclass(frozen=True, slots=True)
class Value:
    text: str


@dataclass(frozen=True, slots=True)
class Formula(Value):
    """LaTeX with no structure that another type has. `text` leaves out the unit, unless that is a percent sign."""

    unit: tuple[str, ...] = ()  # well-known ones only: ("km", "h") for a speed


@dataclass(frozen=True, slots=True)
class Number(Formula):
    """A rational number. Each has one `text`: `-8`, `0.25`, `1/3`, `35%`."""

    @property
    def amount(self) -> Fraction:
        return Fraction(self.text.removesuffix("%"))


@dataclass(frozen=True, slots=True)
class Numeral(Value):
    digits: str
    base: int


@dataclass(frozen=True, slots=True)
class Ratio(Value):
    terms: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Time(Ratio):
    """Terms that can be read off a clock. Against a ratio that cannot, they are a ratio too."""

    half: str = ""  # `a`, `p`, or not said


@dataclass(frozen=True, slots=True)
class Set(Value):
    """Solutions in no order, with braces or without."""

    items: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Tuple(Value):
    """A point, a vector or an interval."""

    items: tuple[Value, ...]
    brackets: str


@dataclass(frozen=True, slots=True)
class Chain(Value):
    """Terms with relations between them."""

    terms: tuple[Value, ...]
    relations: tuple[str, ...]
    result: Value | None  # what it says that some quantity is; none for an inequality or an unsolved equation


@dataclass(frozen=True, slots=True)
class Name(Value):
    """An option, a label or a few words. Two names with one meaning are equal."""

    meaning: str


@dataclass(frozen=True, slots=True)
class Span(Value):
    words: tuple[str, ...]
    parts: tuple[tuple[str, ...], ...] = ()  # of a list whose order may be free, sorted
    is_list: bool = False  # it has an "and", so its order is free
    has_or: bool = False  # only a gold answer tells "Trick or Treat" from "Lisbon or Porto"
    is_sequence: bool = False  # items in brackets


@dataclass(frozen=True, slots=True)
class Literal(Value):
    """A string, as it was written."""


@dataclass(frozen=True, slots=True)
class Either(Value):
    """Text that can be read in several ways, the likeliest first. Only the comparison chooses."""

    readings: tuple[Value, ...]


def either(*readings: Value) -> Value:
    if len(readings) == 1:
        return readings[0]
    distinct = tuple(dict.fromkeys(each for reading in readings for each in readings_of(reading)))
    return Either(distinct[0].text, distinct) if len(distinct) > 1 else distinct[0]


def readings_of(value: Value) -> tuple[Value, ...]:
    return value.readings if isinstance(value, Either) else (value,)


class Reading(NamedTuple):
    """A value, and where it stands in the text that was read."""

    value: Value | None  # None: there is something here, but it commits to no one value
    start: int = 0
    end: int = 0
    sure: bool = True  # False: it may be ordinary prose


NO_VALUE = Reading(None)


class Reader:
    """Reads one kind of answer."""

    expects: str  # what a gold answer must be, for the message when it is not
    lists = False  # whether "2 and 9" is one answer, rather than a hedge between two
    clean = staticmethod(clean)

    def gold(self, text: str) -> Value | None:
        """A gold answer."""
        reading = self.enclosed(text)
        return reading.value if reading else None

    def enclosed(self, text: str) -> Reading | None:
        """The value of a box."""
        return self.leading(text)

    def leading(self, text: str) -> Reading | None:
        """The value that `text` starts with, where it follows words such as "the answer is"."""
        raise NotImplementedError

    def mentions(self, sentence: str) -> list[Reading]:
        """The values that a sentence names, in order."""
        return []

    def opposite(self, value: Value) -> Value | None:
        """What "not" before a value names."""
        return None

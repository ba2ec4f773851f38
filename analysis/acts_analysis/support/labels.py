"""Names short enough for an axis, a table or a terminal."""

import re
from collections.abc import Sequence
from math import floor, log10


def short_labels(labels: Sequence[str]) -> tuple[list[str], str]:
    """Labels without the style and budgets that they all have, and those words."""
    words = [label.split(" ") for label in labels]
    # Only among a label's last words: an `n=1` inside a user's own label is part of its name.
    endings = [own[len(own) - _ending(own) :] for own in words]
    shared = [word for word in endings[0] if all(word in ending for ending in endings)] if endings else []
    short = [
        " ".join(own[: len(own) - len(ending)] + [word for word in ending if word not in shared])
        for own, ending in zip(words, endings, strict=True)
    ]
    return (short, " ".join(shared)) if len(set(short)) == len(set(labels)) else (list(labels), "")


def _ending(words: list[str]) -> int:
    count = 0
    while count < len(words) - 1 and re.fullmatch(r"cot|direct|phasepilot|raw|\w+=[\d.]+", words[-count - 1]):
        count += 1
    return count


def by_numbers(label: str) -> tuple[list[tuple[str, float]], str]:
    """A sort key that puts think=64 before think=128."""
    parts = re.findall(r"([^0-9]*)([0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?|$)", label)
    return [(text, float(number or 0)) for text, number in parts], label


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def some(names: Sequence[str], most: int = 5) -> str:
    """A list for a sentence."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(amount: float) -> str:
    """Give cents, or three digits of an amount that has fewer. A price has whatever currency its job meant."""
    return f"{amount:,.{max(2, 2 - floor(log10(amount))) if amount > 0 else 2}f}"

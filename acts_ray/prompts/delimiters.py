"""The marks between the parts of a structured problem. Audits change these, and never the content between them."""

from collections.abc import Iterable, Sequence
from itertools import count

from acts_ray.support.hashing import digest

AUDITED = ("removed_delimiters", "corrupted_delimiters")

_NOISE = ("|", "~", "#", "@", "::", "//", "%%", "^")


class Delimiters:
    """`seed` fixes the corrupted marks, so that a problem looks the same in every prompt that shows it."""

    def __init__(self, audit: str, seed: str) -> None:
        self._audit, self._seed, self._drawn = audit, seed, count()

    def field(self, name: str, content: str) -> str:
        return f"{name}{self._mark(':')} {content}"

    def listed(self, items: Sequence[str]) -> str:
        return items[0] + "".join(f"{self._mark(';')} {item}" for item in items[1:])

    def numbered(self, steps: Iterable[str]) -> str:
        if self._audit == "removed_delimiters":
            return " ".join(steps)
        return " ".join(f"{number}{self._mark(')')} {step}" for number, step in enumerate(steps, 1))

    def block(self, header: str, lines: Sequence[str]) -> str:
        if self._audit == "removed_delimiters":
            return " ".join(lines)
        if self._audit == "corrupted_delimiters":
            header = self._mark("") + header.replace(" ", self._mark(" "))
        return "\n".join([header, *lines])

    def _mark(self, usual: str) -> str:
        if self._audit == "corrupted_delimiters":
            return _NOISE[int(digest(self._seed, next(self._drawn)), 16) % len(_NOISE)]
        return "" if self._audit == "removed_delimiters" else usual

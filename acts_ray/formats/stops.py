"""What ends an answer before the model does: a pattern of one of our prompt styles, or a task's own stop strings."""

import re

from acts_ray.formats.pieces import PARTIAL

Stop = str | tuple[str, ...]  # a pattern, or stop strings

_THINKING = re.compile(r"\s*<think>(?:.*?</think>\s*|.*)", re.S)  # which a model may write though nobody asked


class StopPattern:
    """The pattern must end in a colon or a newline, so that only such tokens are looked at."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def may_end_with(self, piece: str) -> bool:
        return ":" in piece or "\n" in piece

    def may_be_in(self, tail: str) -> bool:
        return bool(self._pattern.search(tail))

    def start(self, text: str) -> int | None:
        """Give the place where its last group starts."""
        match = self._pattern.search(text)
        return match.start(match.lastindex or 0) if match else None


class StopStrings:
    """They never act on thinking, nor on the blank lines after it."""

    def __init__(self, strings: tuple[str, ...], *, after_thinking: bool) -> None:
        self._strings, self._after_thinking = [each for each in strings if each], after_thinking
        self._last = {each[-1] for each in self._strings}
        if not all(map(str.isascii, self._last)):
            self._last.add(PARTIAL)

    def may_end_with(self, piece: str) -> bool:
        return not self._last.isdisjoint(piece)

    def may_be_in(self, tail: str) -> bool:
        return any(each in tail for each in self._strings)

    def start(self, text: str) -> int | None:
        if thinking := _THINKING.match(text):
            first = thinking.end()
        else:
            first = len(text) - len(text.lstrip()) if self._after_thinking else 0
        return min((found for each in self._strings if (found := text.find(each, first)) >= 0), default=None)

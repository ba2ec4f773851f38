"""Finds where the thinking or an answer ends: at one token, at a marker of several, or at a stop in the text."""

from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from acts_ray.formats.pieces import Pieces, TokenSet
from acts_ray.formats.stops import StopPattern, StopStrings

_WINDOW = 48  # tokens in which to look for a stop before decoding the whole text


class End(NamedTuple):
    """An end that starts at some token. A marker's first and last token may hold other text too."""

    length: int = 1  # in tokens
    lead: str = ""
    trail: str = ""
    is_text: bool = False  # a stop ended here, so the token is part of the text


class Doubt(Enum):
    READ_ON = auto()  # the tokens so far are the start of a marker


class EndMatcher:
    def __init__(
        self,
        pieces: Pieces,
        *,
        tokens: Collection[int],
        markers: Sequence[str] = (),
        stop: StopPattern | StopStrings | None = None,
    ) -> None:
        self._pieces, self._markers, self._stop = pieces, markers, stop
        self.is_verbatim = isinstance(stop, StopStrings)  # the task's own filters read the text, spaces and all
        self.tokens = frozenset(tokens)  # each is an end by itself
        self.may_end = TokenSet(self._may_end)

    def match(self, ahead: Sequence[int], behind: Callable[[int], Sequence[int]], before: int) -> End | Doubt | None:
        """Say whether an end starts at the first token of `ahead`.

        `before` tokens of the text precede it, and `behind(n)` gives the last n of those.
        """
        if ahead[0] in self.tokens:
            return End()
        if self._markers and (found := self._marker(ahead)):
            return found
        if not self._stop or not self._stop.may_be_in(self._pieces.decode([*behind(min(before, _WINDOW)), ahead[0]])):
            return None
        return None if self._stop.start(self._pieces.decode([*behind(before), ahead[0]])) is None else End(is_text=True)

    def cut(self, text: str) -> str:
        """Take off the stop, and what follows it."""
        return text[: self._stop.start(text)] if self._stop else text

    def _may_end(self, token: int) -> bool:
        if token in self.tokens or (self._markers and self._marker([token])):
            return True
        return bool(self._stop and self._stop.may_end_with(self._pieces[token]))

    def _marker(self, ahead: Sequence[int]) -> End | Doubt | None:
        """Compare text, since a model may spell a marker with other tokens than its tokenizer would."""
        text, doubt = "".join(map(self._pieces.__getitem__, ahead)), None
        for start in range(len(self._pieces[ahead[0]])):
            for marker in self._markers:
                if text.startswith(marker, start):
                    return End(length=len(ahead), lead=text[:start], trail=text[start + len(marker) :])
                if marker.startswith(text[start:]) and len(ahead) < len(marker) and ahead[-1] not in self.tokens:
                    doubt = Doubt.READ_ON
        return doubt

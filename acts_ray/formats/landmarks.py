"""The places in a model's thinking that show in its text: the ends of paragraphs, and reflection words."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from acts_ray.formats.pieces import Pieces, TokenSet
from acts_ray.formats.tokenizer import Tokenizer

Landmark = Literal["paragraph", "reflection"]
SignalName = Literal["control", "boundary"]

REFLECTION_WORDS = ("Wait", "Alternatively", "Hmm")


class Landmarks:
    def __init__(self, tokenizer: Tokenizer, pieces: Pieces, may_end: TokenSet) -> None:
        self._tokenizer, self._pieces, self._may_end = tokenizer, pieces, may_end
        self.reflects = TokenSet(lambda token: pieces[token].strip() in REFLECTION_WORDS)
        # One object for each kind of wait, so that a branch tests a token once for all that wait alike.
        self.stops = cache(self._stops)
        self.twin = cache(self._twin)

    def ends_paragraph(self, tail: Sequence[int]) -> bool:
        """Whether the last of these tokens completes a blank line. Further newlines end no further paragraph."""
        before, last = "".join(map(self._pieces.__getitem__, tail[:-1])), self._pieces[tail[-1]]
        has_text = bool(last.strip() or (before and not before.endswith("\n\n")))
        return has_text and (before + last).endswith("\n\n")

    def has_twins(self) -> bool:
        """False for a tokenizer that writes each newline as a token of its own."""
        return any(self.twin(token) is not None for token in self._tokenizer.encode("1.\n\nSo"))

    def has_reflections(self) -> bool:
        return any(self.reflects[token] for word in REFLECTION_WORDS for token in self._tokenizer.encode(word))

    def _stops(self, paragraphs: bool, reflections: bool) -> TokenSet:
        def test(token: int) -> bool:
            piece = self._pieces[token]
            may_end_paragraph = piece == "\n" or piece.endswith("\n\n")
            wanted = (paragraphs and may_end_paragraph) or (reflections and self.reflects[token])
            return wanted or self._may_end[token]

        return TokenSet(test)

    def _twin(self, token: int) -> int | None:
        """The token that is this one with a single newline in place of its blank line."""
        piece = self._pieces[token]
        if not piece.endswith("\n\n"):
            return None
        text = piece.rstrip("\n") + "\n"
        return next((twin for twin in self._tokenizer.encode(text) if self._pieces[twin] == text), None)

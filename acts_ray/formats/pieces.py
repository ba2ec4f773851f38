"""The text of each token, stored with traces so that reading one needs no tokenizer."""

from collections.abc import Callable, Sequence

from acts_ray.formats.tokenizer import Tokenizer

PARTIAL = "\ufffd"  # what a token that holds only some bytes of a character decodes to
_LONGEST_RUN = 8  # of such tokens; bytes that have made no character by then never will


class TokenSet(dict[int, bool]):
    """`tokens[id]` says whether a token passes a test. Filled on demand, since vocabularies are large."""

    def __init__(self, test: Callable[[int], bool]) -> None:
        self._test = test

    def __missing__(self, token: int) -> bool:
        self[token] = found = self._test(token)
        return found


class Pieces(dict[int, str]):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.decode = tokenizer.decode
        # SentencePiece drops the space before a text's first token, so tokens are decoded after another.
        self._anchor = tokenizer.encode("0")
        self._skip = len(tokenizer.decode(self._anchor))

    def __missing__(self, token: int) -> str:
        self[token] = piece = self._text([token])
        return piece

    def of(self, tokens: Sequence[int]) -> list[str]:
        """A character that spans several tokens goes with the last of them."""
        pieces = list(map(self.__getitem__, tokens))
        if PARTIAL not in "".join(pieces):
            return pieces
        start = 0
        for end in range(1, len(tokens) + 1):
            text = pieces[start] if end == start + 1 else self._text(tokens[start:end])
            if not text.endswith(PARTIAL) or end - start == _LONGEST_RUN or end == len(tokens):
                pieces[start:end] = [""] * (end - start - 1) + [text]
                start = end
        return pieces

    def of_stretch(self, tokens: Sequence[int], start: int, end: int, *, goes_on: bool = False) -> list[str]:
        """A character that began before `start` is spelled whole. With `goes_on`, an unfinished one is left to come."""
        first = start
        while first > 0 and PARTIAL in self[tokens[first - 1]]:
            first -= 1
        pieces = self.of(tokens[first:end])[start - first :]
        if goes_on and pieces[-1].endswith(PARTIAL):
            pieces[-1] = ""
        return pieces

    def _text(self, tokens: Sequence[int]) -> str:
        return self.decode([*self._anchor, *tokens])[self._skip :]

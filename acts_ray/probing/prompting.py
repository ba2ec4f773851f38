"""A head trial's prompt as tokens, and its reply as text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from acts_ray.decoding.dialect import Dialect

Tokens = tuple[int, ...]


class Prompter:
    """A thinking model gets its thinking closed at once: heads are measured on the answer."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.split = lru_cache(4096)(self._split)
        self._before_query = lru_cache(16)(lambda prefix: tuple(dialect.prompt(prefix + "\1")))

    def ends(self, stop: str | None, reply: Sequence[int]) -> bool:
        dialect, last = self.dialect, reply[-1]
        return last in dialect.eos or bool(
            stop and dialect.may_end_text[last] and re.search(stop, dialect.decode(reply))
        )

    def text(self, stop: str | None, reply: Sequence[int]) -> str:
        dialect = self.dialect
        text = dialect.decode(reply[:-1] if reply[-1] in dialect.eos else reply)
        if stop and (match := re.search(stop, text)):
            text = text[: match.start(match.lastindex or 0)]
        return ((dialect.profile.cue if dialect.profile.close else "") + text).strip()

    def _split(self, prefix: str, query: str) -> tuple[Tokens, Tokens]:
        """The tokens that any query would follow, and the rest. The whole is tokenized at once, as for a sample."""
        tokens = tuple(self.dialect.prompt(prefix + query))
        if self.dialect.profile.close:
            tokens += self.dialect.closing(tokens[-2:])
        before = self._before_query(prefix)
        most = min(len(tokens) - 1, len(before))
        count = next((index for index in range(most) if tokens[index] != before[index]), most)
        # Cut from the one stored tuple where possible, so that the cached prompts share it.
        return _head(before, count), tokens[count:]


@lru_cache(16)
def _head(tokens: Tokens, count: int) -> Tokens:
    return tokens[:count]

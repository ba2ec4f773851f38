"""A head trial's prompt as tokens, and its reply as text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from acts_ray.formats.chat_format import ChatFormat

Tokens = tuple[int, ...]


class Prompter:
    """A thinking model gets its thinking closed at once: heads are measured on the answer."""

    def __init__(self, chat_format: ChatFormat) -> None:
        self.chat_format = chat_format
        self.split = lru_cache(4096)(self._split)
        self._before_query = lru_cache(16)(lambda prefix: tuple(chat_format.prompt(prefix + "\1")))

    def ends(self, stop: str | None, reply: Sequence[int]) -> bool:
        chat_format, last = self.chat_format, reply[-1]
        return last in chat_format.eos or bool(
            stop and chat_format.may_end_text[last] and re.search(stop, chat_format.decode(reply))
        )

    def text(self, stop: str | None, reply: Sequence[int]) -> str:
        chat_format = self.chat_format
        text = chat_format.decode(reply[:-1] if reply[-1] in chat_format.eos else reply)
        if stop and (match := re.search(stop, text)):
            text = text[: match.start(match.lastindex or 0)]
        return ((chat_format.profile.cue if chat_format.profile.close else "") + text).strip()

    def _split(self, prefix: str, query: str) -> tuple[Tokens, Tokens]:
        """The tokens that any query would follow, and the rest. The whole is tokenized at once, as for a sample."""
        tokens = tuple(self.chat_format.prompt(prefix + query))
        if self.chat_format.profile.close:
            tokens += self.chat_format.closing(tokens[-2:])
        before = self._before_query(prefix)
        most = min(len(tokens) - 1, len(before))
        count = next((index for index in range(most) if tokens[index] != before[index]), most)
        # Cut from the one stored tuple where possible, so that the cached prompts share it.
        return _head(before, count), tokens[count:]


@lru_cache(16)
def _head(tokens: Tokens, count: int) -> Tokens:
    return tokens[:count]

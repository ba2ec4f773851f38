"""A head trial's prompt as tokens, and its reply as text."""

from collections.abc import Sequence
from functools import lru_cache

from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing, History
from acts_ray.formats.stops import Stop

Tokens = tuple[int, ...]


class Prompter:
    """A thinking model gets its thinking closed at once: heads are measured on the answer."""

    def __init__(self, chat_format: ChatFormat) -> None:
        self.chat_format = chat_format
        self.split = lru_cache(4096)(self._split)
        self._before_query = lru_cache(16)(lambda framing, prefix: self._tokens(framing, prefix + "\1", ()))

    def ends(self, stop: Stop | None, reply: Sequence[int]) -> bool:
        matcher, before = self.chat_format.answer_end(stop), len(reply) - 1
        return matcher.may_end[reply[-1]] and bool(
            matcher.match(reply[-1:], lambda n: reply[before - n : before], before)
        )

    def text(self, stop: Stop | None, reply: Sequence[int]) -> str:
        chat_format = self.chat_format
        text = chat_format.answer_end(stop).cut(
            chat_format.decode(reply[:-1] if reply[-1] in chat_format.eos else reply)
        )
        return ((chat_format.profile.cue if chat_format.profile.close else "") + text).strip()

    def _tokens(self, framing: Framing, text: str, history: History) -> Tokens:
        chat_format = self.chat_format.framed(framing)
        tokens = tuple(chat_format.prompt(text, history))
        return tokens + chat_format.closing(tokens[-2:]) if chat_format.profile.close else tokens

    def _split(self, framing: Framing, prefix: str, query: str, history: History) -> tuple[Tokens, Tokens]:
        """Give the tokens that any query would follow, and the rest. All are tokenized at once, as for a sample."""
        tokens, before = self._tokens(framing, prefix + query, history), self._before_query(framing, prefix)
        most = min(len(tokens) - 1, len(before))
        count = next((index for index in range(most) if tokens[index] != before[index]), most)
        # Cut from the one stored tuple where possible, so that the cached prompts share it.
        return _head(before, count), tokens[count:]


@lru_cache(16)
def _head(tokens: Tokens, count: int) -> Tokens:
    return tokens[:count]

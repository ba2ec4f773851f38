"""Text to token ids and back, with a chat template that gives the same prompt on every day."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any, Protocol

TEMPLATE_DATE = date(2025, 7, 1)  # what a template that prints today's date is told
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")  # transformers lets no caller replace the function


class Tokenizer(Protocol):
    eos: tuple[int, ...]
    has_chat: bool

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        """Adds no BOS or EOS. The names of special tokens become those tokens, unless `literal`."""

    def decode(self, tokens: Sequence[int]) -> str: ...

    def chat(self, turns: Sequence[str]) -> str:
        """Alternating user and assistant turns in the chat template, up to where the next reply begins."""

    def prompt(self, text: str, suffix: str = "") -> list[int]:
        """`text` as the user's turn, then `suffix`. `text` stays text even where it names a special token."""


class HubTokenizer:
    """A transformers tokenizer."""

    def __init__(self, tokenizer: Any, eos: Sequence[int], template_args: dict[str, Any] | None = None) -> None:
        self._tokenizer = tokenizer
        self._template_args = dict(template_args or {})
        self.eos = tuple(eos)
        self.has_chat = bool(tokenizer.chat_template)
        if self.has_chat:
            dated = _TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), tokenizer.get_chat_template())
            self._template_args["chat_template"] = dated

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=literal, verbose=False)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)

    def chat(self, turns: Sequence[str]) -> str:
        messages = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]
        return self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, **self._template_args
        )

    def prompt(self, text: str, suffix: str = "") -> list[int]:
        if not self.has_chat:
            return self._bos + self.encode(text + "\n", literal=True) + self.encode(suffix)
        # A chat template writes the BOS itself, if its model wants one.
        if not self._special.search(text):
            return self.encode(self.chat([text]) + suffix)
        before, _, after = self.chat(["\0"]).partition("\0")
        return self.encode(before) + self.encode(text, literal=True) + self.encode(after + suffix)

    @cached_property
    def _bos(self) -> list[int]:
        first = self._tokenizer.encode("a")[:1]
        return first if first == [self._tokenizer.bos_token_id] else []

    @cached_property
    def _special(self) -> re.Pattern[str]:
        names = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, names)) or "(?!)")

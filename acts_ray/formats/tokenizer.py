"""Text to token ids and back, with a chat template that gives the same prompt on every day."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Protocol

from acts_ray.formats.messages import Message

TEMPLATE_DATE = date(2025, 7, 1)  # what a template that prints today's date is told
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")  # transformers lets no caller replace the function
_MARKUP = re.compile(r"[<\[◁].+[>\]▷]")
_ESCAPES = [chr(code) for code in range(0xFDD0, 0xFDF0)]  # Unicode keeps these for a program's own use


class Tokenizer(Protocol):
    bos: tuple[int, ...]  # what starts a prompt that has no chat template
    eos: tuple[int, ...]
    template: str  # the source of the chat template; empty if there is none
    variables: Mapping[str, Any]  # those that the model's entry gives the template
    added: Sequence[str]  # the names of the tokens that were added to the vocabulary
    special: re.Pattern[str]  # finds those of them that a user's text must not become

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        """Add no BOS or EOS. The names of special tokens become those tokens, unless `literal`."""

    def decode(self, tokens: Sequence[int]) -> str: ...

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """Put a chat into the template, up to where the next reply begins."""

    def reads(self, variable: str) -> bool:
        """Say whether the template has any use for a variable."""


class HubTokenizer:
    """A transformers tokenizer."""

    def __init__(self, tokenizer: Any, eos: Sequence[int], variables: Mapping[str, Any] | None = None) -> None:
        self._tokenizer, self.eos = tokenizer, tuple(eos)
        self.variables: Mapping[str, Any] = variables or {}
        self.template = dated(tokenizer.get_chat_template() if tokenizer.chat_template else "")
        first = tuple(tokenizer.encode("a")[:1])
        self.bos: tuple[int, ...] = first if first == (tokenizer.bos_token_id,) else ()
        added = list(tokenizer.added_tokens_decoder.values())
        self.added: Sequence[str] = [token.content for token in added]
        # Makers often leave `</think>` and the like unmarked, so that they show in decoded text.
        if unmarked := [token for token in added if not token.special and is_markup(token.content, self.template)]:
            for token in unmarked:
                token.special = True
            tokenizer.add_tokens(unmarked, special_tokens=True)
        self.special = any_of(token.content for token in added if token.special)

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=literal, verbose=False)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        return self._tokenizer.apply_chat_template(
            [message._asdict() for message in messages],
            tokenize=False,
            add_generation_prompt=True,
            **{**self.variables, **variables, "chat_template": self.template},
        )

    def reads(self, variable: str) -> bool:
        return template_reads(self.template, variable)


def dated(template: str) -> str:
    return _TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)


def template_reads(template: str, variable: str) -> bool:
    return bool(re.search(rf"(?<![\w.'\"]){re.escape(variable)}\b", template))


def is_markup(token: str, template: str) -> bool:
    return bool(_MARKUP.fullmatch(token)) and (token in template or "think" in token.lower())


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Make a pattern that finds the longest of these at a place, and that `split` keeps."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")


class Escape:
    """Hides the names of special tokens in a user's texts from the chat template and from the tokenizer."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str]) -> None:
        self._tokenizer = tokenizer
        self._mark = next(mark for mark in _ESCAPES if not any(mark in text for text in texts))

    def hide(self, text: str) -> str:
        return self._tokenizer.special.sub(lambda name: name[0][0] + self._mark + name[0][1:], text)

    def encode(self, prompt: str) -> list[int]:
        """Encode a prompt that holds hidden texts. In those, the names stay text."""
        tokenizer = self._tokenizer
        if self._mark not in prompt:
            return tokenizer.encode(prompt)
        parts = tokenizer.special.split(prompt)
        return [
            token
            for part in parts
            for token in tokenizer.encode(part.replace(self._mark, ""), literal=self._mark in part)
        ]

"""The simulator's tokenizer: lossless, about three bytes a token, with no files."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from acts_ray.formats.messages import Message
from acts_ray.formats.tokenizer import any_of

_SPECIAL = (b"<|im_start|>", b"<|im_end|>", b"<think>", b"</think>")
_PLAIN = rb"\.\n\n?|[0-9\n:]|[^0-9\n:<]{1,3}|<"
_LITERAL = re.compile(_PLAIN)
_WITH_SPECIAL = re.compile(b"|".join([*map(re.escape, _SPECIAL), _PLAIN]))


class _Ids(dict[bytes, int]):
    def __missing__(self, piece: bytes) -> int:
        self[piece] = token = int.from_bytes(b"\1" + piece)  # the leading byte keeps the length
        return token


class _Pieces(dict[int, bytes]):
    def __missing__(self, token: int) -> bytes:
        self[token] = piece = token.to_bytes(4).lstrip(b"\0")[1:]
        return piece


_ids = _Ids({piece: token for token, piece in enumerate(_SPECIAL)})
_pieces = _Pieces(enumerate(_SPECIAL))


class SimTokenizer:
    bos: tuple[int, ...] = ()
    eos: tuple[int, ...] = (_ids[b"<|im_end|>"],)
    template = "ChatML, with Qwen3's switch for thinking"
    added: Sequence[str] = [name.decode() for name in _SPECIAL]
    special = any_of(added)

    def __init__(self, variables: Mapping[str, Any] | None = None) -> None:
        self.variables = variables or {}

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        return list(map(_ids.__getitem__, (_LITERAL if literal else _WITH_SPECIAL).findall(text.encode())))

    def decode(self, tokens: Sequence[int]) -> str:
        return b"".join(map(_pieces.__getitem__, tokens)).decode(errors="replace")

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """Any other variable goes into a system turn, so that a job for a real model can be rehearsed."""
        variables = {**self.variables, **variables}
        others = [Message("system", f"{key}: {value}") for key, value in variables.items() if key != "enable_thinking"]
        turns = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in [*others, *messages])
        skip = "" if variables.get("enable_thinking", True) else "<think>\n\n</think>\n\n"
        return f"{turns}<|im_start|>assistant\n{skip}"

    def reads(self, variable: str) -> bool:
        return True
